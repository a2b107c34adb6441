"""Builds llama.cpp's tools against the stand-in SDK, and the driver that they load."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from kernelgen import locations
from kernelgen.build.cache import cached, contents, digest, locked, run_tool
from kernelgen.build.host import plain_compiler
from kernelgen.errors import BuildError, UsageError, unknown
from kernelgen.terminal import note, progress

LOOPBACK = locations.EMULATOR / "loopback"

# ggml's CPU kernels are C, and are the reference. The C++ only has to build quickly.
_OPTIONS = {
    "CMAKE_BUILD_TYPE": "Release", "CMAKE_C_FLAGS_RELEASE": "-O2 -DNDEBUG", "CMAKE_CXX_FLAGS_RELEASE": "-O0 -DNDEBUG",
    "BUILD_SHARED_LIBS": "ON", "GGML_HEXAGON": "ON", "GGML_OPENMP": "OFF", "GGML_CCACHE": "OFF",
    "LLAMA_BUILD_TESTS": "ON", "LLAMA_BUILD_TOOLS": "ON", "LLAMA_BUILD_EXAMPLES": "ON", "LLAMA_BUILD_SERVER": "OFF",
    "LLAMA_BUILD_APP": "OFF", "LLAMA_OPENSSL": "OFF", "LLAMA_ALL_WARNINGS": "OFF", "Python3_EXECUTABLE": sys.executable,
}  # fmt: skip


def _program(name: str) -> str | None:
    return shutil.which(name, path=os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")]))


def _sdk() -> Path:
    """A copy, so that the build does not depend on where kernelgen is installed."""
    key = contents(file for file in (LOOPBACK / "sdk").rglob("*") if file.is_file())
    return cached("stand-in-sdk", key, lambda folder: shutil.copytree(LOOPBACK / "sdk", folder, dirs_exist_ok=True))


def build_target(source: Path, target: str, with_host: bool = True) -> Path:
    """Returns the folder of programs and shared libraries. An edited checkout is built again."""
    cmake, ninja, sdk = _program("cmake"), _program("ninja"), _sdk()
    if not cmake or not ninja:
        raise BuildError("building llama.cpp needs cmake and ninja: pip install 'kernelgen[llama]'")
    options = _OPTIONS | {"HEXAGON_SDK_ROOT": str(sdk), "HEXAGON_TOOLS_ROOT": str(sdk)}
    options |= {} if with_host else {"GGML_HEXAGON": "OFF", "LLAMA_CURL": "OFF"}
    folder = locations.cache() / "llama.cpp" / f"{'build' if with_host else 'plain'}-{digest(source)}"
    with locked(folder):
        stamp, wanted = folder / "configured", digest(options, cmake, ninja)
        if not stamp.exists() or stamp.read_text() != wanted:
            with progress("Configuring llama.cpp"):
                definitions = [f"-D{name}={value}" for name, value in options.items()]
                run_tool([cmake, "-S", source, "-B", folder, "-GNinja", f"-DCMAKE_MAKE_PROGRAM={ninja}", *definitions])
            stamp.write_text(wanted)
        targets = set(re.findall(r"^([\w-]+): phony$", run_tool([ninja, "-t", "targets", "all"], folder), re.M))
        if target not in targets:
            raise UsageError(unknown("llama.cpp tool", target, targets))
        if not any((folder / "bin").glob(f"*{target}*")):
            note(f"building {target}, which takes a few minutes the first time")
        _run_ninja(ninja, folder, target)
    return folder / "bin"


def _run_ninja(ninja: str, folder: Path, target: str) -> None:
    command, lines = [ninja, f"-j{os.cpu_count()}", target], []
    with (
        progress(f"Building {target}") as advance,
        subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as build,
    ):
        for line in build.stdout or ():
            if step := re.match(r"\[(\d+)/(\d+)\]", line):
                advance(int(step[1]), int(step[2]))
            else:
                lines.append(line)
    if build.returncode:
        raise BuildError(f"cannot build {target}:\n{''.join(lines[-40:])}")


def loopback_driver(compiler: Sequence[str] = ()) -> Path:
    """-Bsymbolic, because the host exports functions of the same names."""
    sources = [*sorted(LOOPBACK.glob("*.c")), locations.EMULATOR / "os/link.c"]
    includes = [LOOPBACK, LOOPBACK / "sdk/incs", LOOPBACK / "sdk/incs/stddef", locations.EMULATOR / "os"]
    command = [*(compiler or plain_compiler()), "-O2", "-shared", "-fPIC", "-fvisibility=hidden", "-Wl,-Bsymbolic"]
    key = digest(command, contents([*sources, *(header for folder in includes for header in folder.glob("*.h"))]))

    def link(out: Path) -> None:
        run_tool([*command, *(f"-I{folder}" for folder in includes), *sources, "-o", out / "libcdsprpc.so"])

    return cached("drivers", key, link) / "libcdsprpc.so"
