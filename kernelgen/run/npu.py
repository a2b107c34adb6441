"""The Python API."""

import os
import threading
import weakref
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from kernelgen.abi import pinned_abi
from kernelgen.arch import find_arch
from kernelgen.dtypes import Array
from kernelgen.errors import KernelError, UsageError, unknown
from kernelgen.llama.host import HostedDevice
from kernelgen.run.call import Call, bind
from kernelgen.run.device import REPORTED, Device
from kernelgen.run.group import MAX_DEVICES
from kernelgen.run.images import LIBRARIES, build_image, their_image
from kernelgen.run.link import Image, RefusedError
from kernelgen.run.tensors import Quantized
from kernelgen.spec.load import load_specs
from kernelgen.spec.model import Spec


@dataclass(frozen=True)
class Stats:
    """Counts from one run. Those that are None on `emu` come from the simulator."""

    hmx_tiles: int = 0
    dma_bytes: int = 0
    ddr_bytes: int = 0
    vtcm_peak: int = 0
    packets: int | None = None
    vector_instructions: int | None = None
    spills: int | None = None
    cycles: int | None = None  # Modelled.
    hmx_calls: int = 0  # These three count all the calls of attention since `load`.
    hvx_calls: int = 0
    fallbacks: int = 0


class Npu:
    def __init__(self, specs: Sequence[Spec], image: Image, workers: int, vtcm: int) -> None:
        self.stats = Stats()
        self._counts: dict[str, Any] = {}  # All that the device reported, for the benchmark.
        self._specs = {spec.name: spec for spec in specs}
        self._start = partial(Device if image.strict else HostedDevice, image, workers, vtcm)
        self._lock = threading.RLock()
        self._devices: list[Device | HostedDevice] = []  # Idle. It starts at the first call, and again after a fault.
        weakref.finalize(self, _close_all, self._devices)
        _ALL.add(self)

    def run(self, op: str, /, *tensors: object, **keywords: object) -> Any:
        """Runs an op, and returns a new array."""
        if op not in self._specs:
            raise KernelError(unknown("op", op, self._specs))
        call = bind(self._specs[op], tensors, keywords)
        with self._lock:
            result, self._counts = self._on_a_device(call)
            counts = self._counts | {name: getattr(self.stats, name) + self._counts.get(name, 0) for name in REPORTED}
            self.stats = Stats(**{f.name: counts[f.name] for f in fields(Stats) if f.name in counts})
        if call.dtype.numpy:
            return result.view(call.dtype.numpy).reshape(call.shape)
        return Quantized(result.reshape(*call.shape[:-1], call.dtype.row_bytes(call.shape[-1])), call.dtype.name)

    def _on_a_device(self, call: Call) -> tuple[Array, dict[str, Any]]:
        """A device is used again only if it has answered. A signal handler's exception may leave it at work."""
        device, answered = self._devices.pop() if self._devices else self._start(), False
        try:
            outcome, answered = device.run(call), True
        except RefusedError:
            answered = True
            raise
        finally:
            if answered:
                self._devices.append(device)
            else:
                device.close()
        return outcome

    def close(self) -> None:
        """Ends the device's process. Another call starts a new one."""
        with self._lock:
            _close_all(self._devices)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


_ALL: weakref.WeakSet[Npu] = weakref.WeakSet()


def _leave_devices_to_the_parent() -> None:
    for npu in _ALL:
        npu._lock = threading.RLock()
        npu._devices.clear()


os.register_at_fork(after_in_child=_leave_devices_to_the_parent)


def _close_all(devices: list[Device | HostedDevice]) -> None:
    while devices:
        devices.pop().close()


def _in_range(name: str, value: object, most: int) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__") or not 1 <= value.__index__() <= most:
        raise UsageError(f"{name} must be an integer from 1 to {most}, not {value!r}")
    return int(value.__index__())


def load(
    arch: str = "v79",
    on: str = "emu",
    specs: str | Path | None = None,
    vtcm: int | None = None,
    threads: int | None = None,
    devices: int = 1,
    library: str = "kernelgen",
) -> Npu:
    """Builds the library, or finds it in the cache. `vtcm` is in bytes, and `threads` counts HVX workers."""
    chip = find_arch(arch)
    workers = chip.hvx_units if threads is None else _in_range("threads", threads, pinned_abi()["HTP_OP_MAX_NHVX"])
    granted = chip.vtcm_bytes if vtcm is None else _in_range("vtcm", vtcm, chip.vtcm_bytes)
    if _in_range("devices", devices, MAX_DEVICES) > 1 and library == "llama.cpp":
        raise UsageError("llama.cpp's own library runs on one device")
    ops = load_specs(specs)
    if library not in LIBRARIES:
        raise UsageError(unknown("library", library, LIBRARIES))
    image = their_image(chip, on) if library == "llama.cpp" else build_image(ops, chip, on)
    return Npu(ops, replace(image, devices=int(devices)), workers, granted)
