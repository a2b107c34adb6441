"""`kernelgen.load`."""

from dataclasses import replace
from pathlib import Path

from kernelgen.byte_counts import parse_bytes
from kernelgen.catalogue import load_specs
from kernelgen.errors import UsageError, unknown
from kernelgen.llama.host import HostedDevice
from kernelgen.llama.library import their_image
from kernelgen.run.group import MAX_DEVICES
from kernelgen.run.images import find_target
from kernelgen.run.npu import Npu
from kernelgen.target.abi import pinned_abi

LIBRARIES = ("kernelgen", "llama.cpp")


def _in_range(name: str, value: object, most: int) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__") or not 1 <= value.__index__() <= most:
        raise UsageError(f"{name} must be an integer from 1 to {most}, not {value!r}")
    return int(value.__index__())


def load(
    arch: str | None = None,
    on: str = "emu",
    specs: str | Path | None = None,
    vtcm: int | str | None = None,
    threads: int | None = None,
    devices: int = 1,
    library: str = "kernelgen",
    hmx: str = "full",
    device: str | None = None,
) -> Npu:
    """Builds the library, or finds it in the cache. `vtcm` is bytes or text such as "2M". `threads` are HVX workers.
    `arch` is v79 unless a device has another."""
    target = find_target(arch, on, device, _in_range("devices", devices, MAX_DEVICES))
    chip = target.arch
    workers = chip.hvx_units if threads is None else _in_range("threads", threads, pinned_abi()["HTP_OP_MAX_NHVX"])
    vtcm = parse_bytes(vtcm) or vtcm if isinstance(vtcm, str) else vtcm
    granted = chip.vtcm_bytes if vtcm is None else _in_range("vtcm", vtcm, chip.vtcm_bytes)
    if library == "llama.cpp" and (devices > 1 or target.remote):
        raise UsageError("llama.cpp's own library runs on one device, on emu or sim")
    ops = load_specs(specs)
    if library not in LIBRARIES:
        raise UsageError(unknown("library", library, LIBRARIES))
    if library == "llama.cpp":
        return Npu(ops, their_image(chip, on).on_lesser_chip(hmx), workers, granted, HostedDevice)
    return Npu(ops, replace(target.build(ops).on_lesser_chip(hmx), devices=int(devices)), workers, granted)
