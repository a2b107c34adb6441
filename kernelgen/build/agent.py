"""Builds the agent for an arm64 device, with neither an NDK nor a cross compiler."""

from pathlib import Path
from typing import Literal

from kernelgen.build.cache import cached, contents, digest, run_tool
from kernelgen.build.hexagon import identity, lld, zig_folder
from kernelgen.locations import PACKAGE, TEMPLATES

System = Literal["android", "linux"]

LINUX_TARGET = "aarch64-linux-gnu.2.28"
# What the agent may import. Android has had each since its version 5.
BIONIC = {
    "libc.so": (
        "__libc_init", "_exit", "dup", "dup2", "getpid", "memcpy", "memset", "pthread_create", "pthread_mutex_lock",
        "pthread_mutex_unlock", "read", "snprintf", "strlen", "usleep", "write",
    ),
    "libdl.so": ("dlerror", "dlopen", "dlsym"),
}  # fmt: skip

_FOLDER, _FASTRPC = PACKAGE / "agent", TEMPLATES / "ggml/fastrpc.c"
_FLAGS = ("-std=gnu11", "-O2", "-Wall", "-Wextra", "-Werror", f"-iquote{_FASTRPC.parent}")
# Android keeps x18 for itself, and its pages may have 16 KiB.
_ANDROID_FLAGS = ("-target", "aarch64-linux-musl", "-fPIE", "-ffixed-x18", "-fno-stack-protector", "-g0")
_ANDROID_LINK = ("-pie", "--dynamic-linker=/system/bin/linker64", "-zmax-page-size=16384", "-znow", "-zrelro", "-s")


def zig_cc() -> tuple[str, ...]:
    return (str(zig_folder() / "zig"), "cc")


def _for_linux(out: Path) -> None:
    sources = (_FOLDER / "agent.c", _FASTRPC)
    run_tool([*zig_cc(), "-target", LINUX_TARGET, *_FLAGS, "-s", *sources, "-ldl", "-lpthread", "-o", out / "agent"])


def _for_android(out: Path) -> None:
    """musl lends its declarations. Empty libraries with Android's names stand for those that the device has."""

    def compiled(source: Path) -> Path:
        run_tool([*zig_cc(), *_ANDROID_FLAGS, *_FLAGS, "-c", source, "-o", out / f"{source.stem}.o"])
        return out / f"{source.stem}.o"

    for library, names in BIONIC.items():
        stub = (out / library).with_suffix(".s")
        stub.write_text("".join(f".globl {name}\n.type {name}, %function\n{name}: ret\n" for name in names))
        run_tool([*zig_cc(), "-target", "aarch64-linux-musl", "-c", stub, "-o", stub.with_suffix(".o")])
        run_tool([*lld(), "-shared", "-soname", library, stub.with_suffix(".o"), "-o", out / library])
    objects = [compiled(source) for source in (*sorted(_FOLDER.glob("*.c")), _FASTRPC)]
    run_tool([*lld(), *_ANDROID_LINK, *objects, *(out / library for library in BIONIC), "-o", out / "agent"])


def agent_program(system: System) -> Path:
    sources = [*_FOLDER.glob("*.c"), _FASTRPC, _FASTRPC.with_suffix(".h"), Path(__file__)]
    key = digest(system, identity(zig_cc()), contents(sources))
    return cached("programs", key, _for_android if system == "android" else _for_linux) / "agent"
