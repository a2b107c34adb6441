"""Builds for the chip with upstream LLVM. Each file goes through assembly, which is checked."""

import importlib.util
import json
import os
import re
import shlex
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

from kernelgen.build.assembly.check import check_listing
from kernelgen.build.assembly.stack import Frame, check_stack, frames_of
from kernelgen.build.cache import cached, contents, digest, run_tool
from kernelgen.build.elf import allow_lazy_binding
from kernelgen.build.flags import FLAGS, INCLUDES
from kernelgen.build.imports import check_symbols
from kernelgen.build.objects import compile_each
from kernelgen.errors import BuildError
from kernelgen.locations import CMAKE
from kernelgen.render.tree import SourceTree
from kernelgen.target.arch import Arch

LINK_SCRIPT = CMAKE / "hexagon.ld"

# For a file that fails the check all the same: slower code, in which each qfloat value dies at once.
# So none is lifted out of its loop either.
IN_SOURCE_ORDER = ("-mllvm", "-enable-misched=false", "-mllvm", "-opt-disable=licm", "-mllvm", "-disable-machine-licm")

# A file is compiled in each way until its assembly passes the check. Only LLVM 23 or later is given the first.
_ATTEMPTS = (
    ("with every pass", ()),
    ("without software pipelining", FLAGS["qfloat_safe"]),
    ("in source order", (*FLAGS["qfloat_safe"], *IN_SOURCE_ORDER)),
)


@dataclass(frozen=True)
class HexagonLibrary:
    file: Path
    listings: tuple[Path, ...]  # The assembly that it was made from, in the order of linking.
    slowed: dict[str, str]  # The files that lost a qfloat value at first, and how they were compiled then.


def zig_folder() -> Path:
    package = importlib.util.find_spec("ziglang")
    if not package or not package.origin:
        raise BuildError("the Hexagon compiler is missing: pip install ziglang")
    return Path(package.origin).parent


def clang(arch: Arch) -> tuple[str, ...]:
    """KERNELGEN_CLANG names another clang, with any flags."""
    program = shlex.split(os.environ.get("KERNELGEN_CLANG", "")) or [str(zig_folder() / "zig"), "clang"]
    ieee = () if arch.extended_qfloat else FLAGS["ieee"]
    return (*program, "--target=hexagon-unknown-elf", f"-m{arch.name}", *FLAGS["hvx"], *ieee)


def compile_flags() -> tuple[str, ...]:
    headers = () if os.environ.get("KERNELGEN_CLANG") else ("-isystem", str(zig_folder() / "lib/include"))
    return (*headers, *FLAGS["llvm"], *FLAGS["library"])


def lld() -> tuple[str, ...]:
    return (str(zig_folder() / "zig"), "ld.lld")


@cache
def identity(command: tuple[str, ...]) -> str:
    return digest(command, run_tool([*command, "--version"]))


@cache
def _repairs_qfloat(command: tuple[str, ...]) -> bool:
    """From LLVM 23, a pass converts a qfloat value before it is spilled or copied."""
    version = re.search(r"clang version (\d+)", run_tool([*command, "--version"]))
    return bool(version and int(version[1]) >= 23)


def hexagon_library(tree: SourceTree, arch: Arch) -> HexagonLibrary:
    command = clang(arch)
    flags = [*compile_flags(), *FLAGS["no_tables"], *FLAGS["dialect"], "-Werror", *INCLUDES, "-S", "-fno-integrated-as"]
    attempts = _ATTEMPTS[not _repairs_qfloat(command) :]

    def compile_one(root: Path, name: str, out: Path) -> None:
        for number, (_, more) in enumerate(attempts):
            run_tool(
                [
                    *command,
                    *flags,
                    *more,
                    *["-gline-tables-only"] * (name in tree.of_users),
                    name,
                    "-o",
                    out / "code.s",
                ],
                root,
            )
            listing = (out / "code.s").read_text()
            try:
                check_listing(listing, arch)
                break
            except BuildError:
                if number + 1 == len(attempts):
                    raise
        # LLVM prints this one operand in a form that its own assembler rejects.
        (out / "code.s").write_text(listing.replace(".hf:rnd", " .hf:rnd"))
        run_tool([*command, "-c", "code.s", "-o", "code.o"], out)
        frames = {function: asdict(frame) for function, frame in frames_of(listing).items()}
        (out / "facts.json").write_text(json.dumps({"attempt": number, "frames": frames}))

    names = [name for name in tree.files if name.endswith(".c")]
    checker = contents(Path(__file__).with_name("assembly").glob("*.py"))
    folders = compile_each(tree, names, digest(identity(command), flags, attempts, checker), compile_one)
    facts = {name: json.loads((folder / "facts.json").read_text()) for name, folder in zip(names, folders, strict=True)}

    def link(out: Path) -> None:
        check_stack({name: {f: Frame(**frame) for f, frame in facts[name]["frames"].items()} for name in names})
        objects, library = (folder / "code.o" for folder in folders), out / arch.library
        run_tool([*lld(), *FLAGS["link"], "-T", LINK_SCRIPT, "-soname", arch.library, *objects, "-o", library])
        allow_lazy_binding(library)
        check_symbols(library, tree.hoped_for)

    library = cached("libraries", digest(folders, FLAGS["link"], contents([LINK_SCRIPT])), link) / arch.library
    slowed = {name: attempts[facts[name]["attempt"]][0] for name in names if facts[name]["attempt"]}
    return HexagonLibrary(library, tuple(folder / "code.s" for folder in folders), slowed)
