"""Builds for the chip with upstream LLVM. Each file goes through assembly, which is checked."""

import importlib.util
import os
import shlex
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from kernelgen.arch import Arch
from kernelgen.assembly.check import check_listing
from kernelgen.build.cache import cached, contents, digest, run_tool
from kernelgen.build.imports import check_symbols
from kernelgen.build.objects import INCLUDES, WARNINGS, compile_each
from kernelgen.errors import BuildError
from kernelgen.locations import CMAKE, PACKAGE
from kernelgen.render.tree import SourceTree

LINK_FLAGS = tuple(shlex.split((CMAKE / "link-flags.txt").read_text(), comments=True))

# A copy or a spill spoils a qfloat. The software pipeliner copies values from stage to stage, and
# the qfloat optimiser drops conversions, so that values live long enough to be spilled.
KEEP_QFLOAT_SAFE = ("-mllvm", "-enable-pipeliner=false", "-mllvm", "-disable-qfp-opt")

NO_TABLES = "-fno-jump-tables"  # The first look at each would miss the cache.

# For a file that fails the check all the same: slower code, in which each qfloat value dies at once.
# So none is lifted out of its loop either.
IN_SOURCE_ORDER = ("-mllvm", "-enable-misched=false", "-mllvm", "-opt-disable=licm", "-mllvm", "-disable-machine-licm")


@dataclass(frozen=True)
class HexagonLibrary:
    file: Path
    listings: tuple[Path, ...]  # The assembly that it was made from, in the order of linking.
    in_source_order: tuple[str, ...]


def _zig() -> Path:
    package = importlib.util.find_spec("ziglang")
    if not package or not package.origin:
        raise BuildError("the Hexagon compiler is missing: pip install ziglang")
    return Path(package.origin).parent


def clang(arch: Arch) -> tuple[str, ...]:
    """KERNELGEN_CLANG names another clang, with any flags. IEEE HVX stays off: v79 lacks it."""
    program = shlex.split(os.environ.get("KERNELGEN_CLANG", "")) or [str(_zig() / "zig"), "clang"]
    return (*program, "--target=hexagon-unknown-elf", f"-m{arch.name}", "-mhvx", "-mhvx-length=128B")


def compile_flags() -> tuple[str, ...]:
    headers = () if os.environ.get("KERNELGEN_CLANG") else ("-isystem", str(_zig() / "lib/include"))
    return (
        *headers,
        "-ffreestanding",
        "-fbuiltin",
        "-O2",
        "-G0",
        "-fpic",
        "-fvisibility=hidden",
        "-fno-strict-aliasing",
    )


def lld() -> tuple[str, ...]:
    return (str(_zig() / "zig"), "ld.lld")


@cache
def identity(command: tuple[str, ...]) -> str:
    return digest(command, run_tool([*command, "--version"]))


def hexagon_library(tree: SourceTree, arch: Arch) -> HexagonLibrary:
    command = clang(arch)
    flags = [
        *compile_flags(),
        NO_TABLES,
        *KEEP_QFLOAT_SAFE,
        *WARNINGS,
        "-Werror",
        *INCLUDES,
        "-S",
        "-fno-integrated-as",
    ]

    def compile_one(root: Path, name: str, out: Path) -> None:
        run_tool([*command, *flags, name, "-o", out / "code.s"], root)
        try:
            check_listing((out / "code.s").read_text(), arch)
        except BuildError:
            run_tool([*command, *flags, *IN_SOURCE_ORDER, name, "-o", out / "code.s"], root)
            check_listing((out / "code.s").read_text(), arch)
            (out / "in_source_order").touch()
        run_tool([*command, "-c", "code.s", "-o", "code.o"], out)

    names = [name for name in tree.files if name.endswith(".c")]
    checker = contents((PACKAGE / "assembly").glob("*.py"))
    folders = compile_each(tree, names, digest(identity(command), flags, IN_SOURCE_ORDER, checker), compile_one)

    def link(out: Path) -> None:
        run_tool(
            [
                *lld(),
                *LINK_FLAGS,
                "-soname",
                arch.library,
                *(folder / "code.o" for folder in folders),
                "-o",
                out / arch.library,
            ]
        )
        check_symbols(out / arch.library)

    library = cached("libraries", digest(folders, LINK_FLAGS), link) / arch.library
    slowed = tuple(name for name, folder in zip(names, folders, strict=True) if (folder / "in_source_order").exists())
    return HexagonLibrary(library, tuple(folder / "code.s" for folder in folders), slowed)
