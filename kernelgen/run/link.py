"""The process that stands in for a device, and the messages of emulator/os/link.h."""

import json
import mmap
import os
import signal
import socket
import struct
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum, IntFlag, auto
from pathlib import Path
from typing import Any

from kernelgen.errors import DeviceLostError, KernelError, UsageError, unknown
from kernelgen.locations import EMULATOR
from kernelgen.run.log import Log
from kernelgen.run.remote import Remote
from kernelgen.target.arch import Arch
from kernelgen.target.timing import USUAL_SPEEDS, Speeds, parameters

COUNTED = ("hmx_tiles", "dma_bytes", "ddr_bytes", "vtcm_peak")  # By every emulator.
_HEADER = struct.Struct("<IIQII")
_BUFFER = struct.Struct("<4I")


class Kind(IntEnum):
    INVOKE, MAP, UNMAP, PACKET, COUNTS, DISTURB = range(6)


class Disturbance(IntEnum):
    FAIL_MAPPING, FAIL_VTCM, FAIL_THREAD, FAIL_POWER, FAIL_HMX_LOCK, WANT_VTCM, NEED_CALLBACKS = range(7)
    HURRY, FAIL_DMA = range(7, 9)


class Quirk(IntFlag):
    """As in emulator/core/chip.h."""

    NONE = 0
    NO_HMX = auto()
    NO_FP16_HMX = auto()
    WRONG_FP16_HMX = auto()
    WRONG_INTEGER_HMX = auto()
    ONE_BIAS_BANK = auto()
    STALE_HMX = auto()
    HMX_INFINITIES = auto()
    HMX_FLUSHES_SUBNORMALS = auto()
    OTHER_QFLOAT = auto()
    SMALL_PAGES = auto()
    LARGE_PAGES = auto()
    ORDERED_DMA = auto()
    EARLY_DONE_BITS = auto()


HMX_KINDS = {"full": Quirk.NONE, "integer": Quirk.NO_FP16_HMX, "none": Quirk.NO_HMX}


class RefusedError(KernelError):
    """The device will not run this call, and is ready for the next."""


@dataclass(frozen=True)
class Image:
    """A library, and the program that runs it."""

    program: Path
    library: Path
    arch: Arch
    strict: bool = True
    speeds: Speeds = USUAL_SPEEDS
    timing_only: bool = False  # Skips float arithmetic, for a case whose result is already checked.
    trace: Path | None = None
    devices: int = 1  # In the cycle model, each has an equal share of DDR's bandwidth.
    in_gdb: bool = False
    quirks: Quirk = Quirk.NONE
    remote: Remote | None = None  # A real device. The library is then the chip's own, and the program its agent.

    def on_lesser_chip(self, hmx: str = "full", vtcm: int | None = None) -> "Image":
        """As some parts of each architecture are."""
        if hmx not in HMX_KINDS:
            raise UsageError(unknown("kind of HMX", hmx, HMX_KINDS))
        if self.remote and hmx != "full":
            raise UsageError("a real device has the HMX that it has")
        arch = replace(self.arch, vtcm_bytes=vtcm or self.arch.vtcm_bytes)
        return replace(self, arch=arch, quirks=self.quirks | HMX_KINDS[hmx])

    def arguments(self, hvx_units: int | None = None) -> list[str]:
        units = max(hvx_units or 0, self.arch.hvx_units)
        numbers = (self.arch.version, max(self.arch.threads, units + 1), units, self.arch.vtcm_bytes, int(self.strict))
        timing = {
            **parameters(self.arch, replace(self.speeds, ddr=self.speeds.ddr / self.devices)),
            "timing_only": int(self.timing_only),
        }
        return [
            str(self.library),
            *map(str, (*numbers, int(self.quirks))),
            "".join(f",{name}={value}" for name, value in timing.items()) + f",trace={self.trace or ''}",
        ]


class SharedBuffer:
    def __init__(self, size: int) -> None:
        self.size = size
        self.fd = os.memfd_create("kernelgen")
        os.ftruncate(self.fd, size)
        self.memory = mmap.mmap(self.fd, size)

    def close(self) -> None:
        os.close(self.fd)  # The memory goes when the last array that looks at it does.


class Link:
    queue_id = 1

    def __init__(self, image: Image, hvx_units: int | None = None) -> None:
        (self._calls, far_calls), (self._queue, far_queue) = socket.socketpair(), socket.socketpair()
        self._log = Log()
        ends = [far_calls.fileno(), far_queue.fileno()]
        command = [str(image.program), *map(str, ends), *image.arguments(hvx_units)]
        self._in_gdb = image.in_gdb
        if image.in_gdb:
            script = EMULATOR / "stop_at_fault.gdb"
            self.process = subprocess.Popen(["gdb", "-q", "-x", script, "--args", *command], pass_fds=ends)
        else:  # A kernel's prints go to our standard error, so that they spoil no JSON.
            self.process = subprocess.Popen(
                command, pass_fds=ends, stdin=subprocess.DEVNULL, stdout=2, stderr=self._log.file, process_group=0
            )
        far_calls.close()
        far_queue.close()

    def close(self) -> None:
        if not self._in_gdb:  # That must give the terminal back, and leaves once the sockets are closed.
            self.process.kill()
        for resource in (self._calls, self._queue, self._log.file):
            resource.close()
        self.process.wait()

    def fileno(self) -> int:
        """Readable when a packet waits, or the process has ended."""
        return self._queue.fileno()

    def take_log(self) -> str:
        """What the device has logged since the last call."""
        return "\n".join(self._log.take_lines())

    def invoke(
        self, handle: int, scalars: int, inputs: Sequence[bytes] = (), outputs: Sequence[int] = ()
    ) -> tuple[int, int, bytes]:
        """Returns the error, the handle and the outputs."""
        sizes = [*map(len, inputs), *outputs]
        return self._call(Kind.INVOKE, scalars, handle, struct.pack(f"<{len(sizes)}I", *sizes) + b"".join(inputs))

    def open_library(self) -> tuple[int, int]:
        """Returns the error and the handle."""
        uri = b"file:///libggml-htp.so?htp_iface_skel_handle_invoke&_modver=1.0\0"
        return self.invoke(0, 2 << 16 | 1, [struct.pack("<I", len(uri)), uri])[:2]

    def fd_of(self, buffer: SharedBuffer) -> int:
        """As the device knows it."""
        return buffer.fd

    def upload(self, buffer: SharedBuffer, start: int, end: int) -> None:
        """This device has the same memory."""

    download = upload

    def share(self, buffer: SharedBuffer, at_once: bool = False) -> None:
        self._call(Kind.MAP, buffer.fd, buffer.size, fds=[buffer.fd])

    def unshare(self, buffer: SharedBuffer) -> None:
        self._call(Kind.UNMAP, buffer.fd)

    def take_counts(self) -> dict[str, Any]:
        counts: dict[str, Any] = json.loads(self._call(Kind.COUNTS)[2])
        return counts

    def disturb(self, kind: Disturbance, times: int = 1) -> None:
        self._call(Kind.DISTURB, kind, times)

    def write_packet(self, message: bytes, buffers: Sequence[tuple[int, int, int]]) -> None:
        """A buffer is its fd, its size and its offset."""
        listed = b"".join(_BUFFER.pack(*buffer, 0) for buffer in buffers)
        self._send(self._queue, Kind.PACKET, len(buffers), 0, listed + message)

    def read_packet(self) -> tuple[bytes, int]:
        """Returns the message, and the number of buffers."""
        n_buffers, _, payload = self._receive(self._queue)
        return payload[n_buffers * _BUFFER.size :], n_buffers

    def _call(
        self, kind: Kind, number: int = 0, value: int = 0, payload: bytes = b"", fds: Sequence[int] = ()
    ) -> tuple[int, int, bytes]:
        self._send(self._calls, kind, number, value, payload, fds)
        return self._receive(self._calls)

    def _send(
        self, channel: socket.socket, kind: Kind, number: int, value: int, payload: bytes, fds: Sequence[int] = ()
    ) -> None:
        header = _HEADER.pack(kind, number, value, len(payload), 0)
        try:
            if fds:
                socket.send_fds(channel, [header], fds)
            else:
                channel.sendall(header + payload)
        except ConnectionError:
            raise self._lost() from None

    def _receive(self, channel: socket.socket) -> tuple[int, int, bytes]:
        _, number, value, size, _ = _HEADER.unpack(self._read(channel, _HEADER.size))
        return number, value, self._read(channel, size)

    def _read(self, channel: socket.socket, size: int) -> bytes:
        data = b""
        while len(data) < size:
            try:
                more = channel.recv(size - len(data))
            except ConnectionError:
                more = b""
            if not more:
                raise self._lost()
            data += more
        return data

    def _lost(self) -> DeviceLostError:
        status = self.process.wait()
        ending = f"the device's process ended with {signal.strsignal(-status) if status < 0 else f'status {status}'}"
        return DeviceLostError("it stopped in gdb" if self._in_gdb else self.take_log() or ending)
