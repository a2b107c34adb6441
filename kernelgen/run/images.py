"""Builds what a device's process runs."""

from collections.abc import Sequence

from kernelgen.arch import Arch
from kernelgen.build.host import emulator_program, host_library
from kernelgen.errors import UsageError, unknown
from kernelgen.render import generate
from kernelgen.render.tree import SourceTree
from kernelgen.run.link import Image
from kernelgen.spec.model import Spec

BACKENDS = ("emu",)


def build_image(specs: Sequence[Spec], arch: Arch, on: str) -> Image:
    return image_of(generate(specs, arch), arch, on)


def image_of(tree: SourceTree, arch: Arch, on: str) -> Image:
    if on not in BACKENDS:
        raise UsageError(unknown("way to run", on, BACKENDS))
    return Image(emulator_program(on), host_library(tree), arch)
