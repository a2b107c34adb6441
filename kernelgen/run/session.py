"""A FastRPC session with a library: what llama.cpp's host does, in Python."""

import struct
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from kernelgen.errors import KernelError
from kernelgen.run.agent_link import AgentLink
from kernelgen.run.batch import Batch
from kernelgen.run.link import Link, SharedBuffer
from kernelgen.target.abi import pinned_abi

QUEUE_BYTES = 1 << 20


class Method(IntEnum):
    OPEN, CLOSE, START, STOP, MMAP, MUNMAP, PROFILER, ETM, HWINFO = range(9)
    IDENTIFY = 30


class Grant(NamedTuple):
    """As in runtime/identity.h."""

    workers: int
    vtcm_bytes: int
    has_fp16_hmx: int
    has_integer_hmx: int
    hmx_reloads: int


class Session:
    def __init__(self, link: Link | AgentLink) -> None:
        self.link, self.sequence = link, 0
        error, self.handle = link.open_library()
        self._check(Method.OPEN, error)
        self.block = SharedBuffer(QUEUE_BYTES)
        link.share(self.block, at_once=True)

    def close(self) -> None:
        self._check(Method.CLOSE, self.link.invoke(self.handle, Method.CLOSE << 24 | 1 << 4)[0])
        self.link.unshare(self.block)
        self.block.close()

    def call(self, method: Method, arguments: bytes = b"", result_bytes: int = 0) -> bytes:
        inputs, outputs = [arguments] if arguments else [], [result_bytes] if result_bytes else []
        error, _, result = self.link.invoke(
            self.handle, method << 24 | len(inputs) << 16 | len(outputs) << 8, inputs, outputs
        )
        self._check(method, error)
        return result

    def _check(self, method: Method, error: int) -> None:
        if error:
            raise KernelError(f"{method.name.lower()} failed with error 0x{error:x}: {self.link.take_log()}")

    def start(self, workers: int, vtcm: int = 0, hmx: bool = True, max_vmem: int = 0) -> None:
        burst = pinned_abi()["HTP_POWER_MODE_BURST"]
        self.call(Method.START, struct.pack("<I4xQIIQQI4x", 0, self.link.queue_id, workers, hmx, vtcm, max_vmem, burst))

    def grant(self) -> Grant:
        return Grant(*struct.unpack("<5I", self.call(Method.IDENTIFY, bytes(8), 20)))

    def stop(self) -> None:
        self.call(Method.STOP)

    def set_profiler(self, mode: int, events: Sequence[int] = (0,) * 8) -> None:
        self.call(Method.PROFILER, struct.pack("<9I", mode, *events))

    def release(self, buffer: SharedBuffer) -> None:
        self.call(Method.MUNMAP, struct.pack("<I", self.link.fd_of(buffer)))
        self.link.unshare(buffer)

    def send(self, batch: Batch, n_traces: int = 0) -> None:
        abi, block = pinned_abi(), batch.block()
        self.sequence += 1
        self.block.memory[: len(block)] = block
        traces = n_traces * abi["HTP_OP_MAX_NTHREADS"] * abi.structs["htp_trace_desc"].size
        self.link.write_packet(
            batch.request(self.sequence, n_traces), [(self.link.fd_of(self.block), len(block) + traces, 0)]
        )

    def receive(self) -> np.void:
        response: np.void = np.frombuffer(self.link.read_packet()[0], pinned_abi().record("htp_opbatch_rsp"))[0]
        return response

    def submit(self, batch: Batch, n_traces: int = 0) -> np.void:
        """Returns the response."""
        self.send(batch, n_traces)
        return self.receive()

    def exchange(self, message: bytes, buffers: Sequence[tuple[int, int, int]]) -> np.void:
        self.link.write_packet(message, buffers)
        return self.receive()

    def record(self, batch: Batch) -> np.void:
        """The profiler's, for the last op of the batch that was just answered."""
        layout = pinned_abi().record("htp_prof_desc")
        record: np.void = np.frombuffer(self.block.memory, layout, 1, len(batch.block()) - layout.itemsize).copy()[0]
        return record

    def report(self, batch: Batch) -> list[int]:
        """What that op left there."""
        words: list[int] = self.record(batch)["pmu"].tolist()
        return words
