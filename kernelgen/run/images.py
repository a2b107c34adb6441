"""Builds what a device's process runs."""

from collections.abc import Sequence
from dataclasses import dataclass

from kernelgen.build.agent import agent_program
from kernelgen.build.hexagon import hexagon_library
from kernelgen.build.host import emulator_program, host_library
from kernelgen.build.simulator import simulator_program
from kernelgen.errors import UsageError, unknown
from kernelgen.render import generate
from kernelgen.render.tree import SourceTree
from kernelgen.run.agent_link import arch_of
from kernelgen.run.link import Image
from kernelgen.run.remote import Remote, find_remote
from kernelgen.spec.model import Spec
from kernelgen.target.arch import Arch, find_arch

BACKENDS = ("emu", "sim")
DEVICE, USUAL_ARCH = "device", "v79"


@dataclass(frozen=True)
class Target:
    """Where kernels are to run."""

    arch: Arch
    on: str
    remote: Remote | None = None

    def image(self, tree: SourceTree) -> Image:
        if not self.remote:
            return image_of(tree, self.arch, self.on)
        library = hexagon_library(tree, self.arch).file
        return Image(agent_program(self.remote.system), library, self.arch, remote=self.remote)

    def build(self, specs: Sequence[Spec]) -> Image:
        return self.image(generate(specs, self.arch))


def find_target(arch: str | None, on: str, device: str | None = None, devices: int = 1) -> Target:
    """A real device is asked for its architecture."""
    if on not in (*BACKENDS, DEVICE):
        raise UsageError(unknown("way to run", on, (*BACKENDS, DEVICE)))
    chip = find_arch(USUAL_ARCH if arch is None else arch)
    if on != DEVICE:
        if device is not None:
            raise UsageError(f'a device is named only to run on "{DEVICE}", and not on "{on}"')
        return Target(chip, on)
    if devices > 1:
        raise UsageError("on a real device, only one NPU is used")
    remote = find_remote("adb" if device is None else str(device))
    return Target(arch_of(remote, arch), on, remote)


def build_image(specs: Sequence[Spec], arch: Arch, on: str) -> Image:
    return image_of(generate(specs, arch), arch, on)


def image_of(tree: SourceTree, arch: Arch, on: str) -> Image:
    if on not in BACKENDS:
        raise UsageError(unknown("way to run", on, BACKENDS))
    library = host_library(tree) if on == "emu" else simulator_program(hexagon_library(tree, arch).listings, arch)
    return Image(emulator_program(on), library, arch)
