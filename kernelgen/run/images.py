"""Builds what a device's process runs."""

from collections.abc import Sequence
from pathlib import Path

from kernelgen.arch import Arch
from kernelgen.assembly.program import simulator_program
from kernelgen.build.hexagon import hexagon_library
from kernelgen.build.host import emulator_program, host_library
from kernelgen.errors import UsageError, unknown
from kernelgen.llama.library import their_listings
from kernelgen.llama.source import find_source
from kernelgen.render import generate
from kernelgen.render.tree import SourceTree
from kernelgen.run.link import Image
from kernelgen.spec.model import Spec

BACKENDS = ("emu", "sim")
LIBRARIES = ("kernelgen", "llama.cpp")


def build_image(specs: Sequence[Spec], arch: Arch, on: str) -> Image:
    return image_of(generate(specs, arch), arch, on)


def their_image(arch: Arch, on: str, checkout: Path | None = None) -> Image:
    """llama.cpp's own library. It declares no VTCM buffers, so the strict rules are off."""
    if on != "sim":
        raise UsageError("llama.cpp's own library runs only on sim")
    program = simulator_program(their_listings(find_source(checkout), arch), arch)
    return Image(emulator_program(on), program, arch, strict=False)


def image_of(tree: SourceTree, arch: Arch, on: str) -> Image:
    if on not in BACKENDS:
        raise UsageError(unknown("way to run", on, BACKENDS))
    library = host_library(tree) if on == "emu" else simulator_program(hexagon_library(tree, arch).listings, arch)
    return Image(emulator_program(on), library, arch)
