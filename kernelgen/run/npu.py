"""A loaded library, which runs ops on numpy arrays."""

import os
import threading
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import partial
from typing import Any, Protocol, Self

from kernelgen.errors import KernelError, unknown
from kernelgen.run.call import Call, bind
from kernelgen.run.device import REPORTED, Device
from kernelgen.run.link import Image, RefusedError
from kernelgen.spec.model import Spec
from kernelgen.target.dtypes import Array


@dataclass(frozen=True)
class Stats:
    """Counts from one run. Those that are None on `emu` come from the simulator. A device has only its times."""

    hmx_tiles: int | None = 0
    dma_bytes: int | None = 0
    ddr_bytes: int | None = 0
    vtcm_peak: int | None = 0
    packets: int | None = None
    vector_instructions: int | None = None
    spills: int | None = None
    cycles: int | None = None  # Modelled, or measured on a device.
    hmx_calls: int = 0  # These three count all the calls of attention since `load`.
    hvx_calls: int = 0
    fallbacks: int = 0
    microseconds: int | None = None  # Measured on a device.


class Client(Protocol):
    """What sends a device its batches."""

    def run(self, call: Call) -> tuple[list[Array], dict[str, Any]]: ...

    def close(self) -> None: ...


Connect = Callable[[Image, int, int], Client]


class Npu:
    def __init__(self, specs: Sequence[Spec], image: Image, workers: int, vtcm: int, connect: Connect = Device) -> None:
        self.stats = Stats()
        self._counts: dict[str, Any] = {}  # All that the device reported, for the benchmark.
        self._specs = {spec.name: spec for spec in specs}
        self._start = partial(connect, image, workers, vtcm)
        self._lock = threading.RLock()
        self._devices: list[Client] = []  # Idle. It starts at the first call, and again after a fault.
        weakref.finalize(self, _close_all, self._devices)
        _ALL.add(self)

    def spec_of(self, op: str) -> Spec:
        if op not in self._specs:
            raise KernelError(unknown("op", op, self._specs))
        return self._specs[op]

    def run(self, op: str, /, *tensors: object, **keywords: object) -> Any:
        """Runs an op, and returns a new array, or a tuple of them if it has several results."""
        call = bind(self.spec_of(op), tensors, keywords)
        with self._lock:
            results, self._counts = self._on_a_device(call)
            counts = self._counts | {name: getattr(self.stats, name) + self._counts.get(name, 0) for name in REPORTED}
            self.stats = Stats(**{f.name: counts[f.name] for f in fields(Stats) if f.name in counts})
        return call.returned(results)

    def _on_a_device(self, call: Call) -> tuple[list[Array], dict[str, Any]]:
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


def _close_all(devices: list[Client]) -> None:
    while devices:
        devices.pop().close()
