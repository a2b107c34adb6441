"""A group of devices and its memory, which runs one op at a time."""

import re
from typing import Any

import numpy as np

from kernelgen.errors import KernelError
from kernelgen.run.batch import Batch, WireBuffer, WireOp, WireTensor
from kernelgen.run.call import Call
from kernelgen.run.group import Group
from kernelgen.run.link import Image, RefusedError, SharedBuffer
from kernelgen.run.repack import repacked
from kernelgen.run.tensors import Operand, packed_strides
from kernelgen.target.abi import pinned_abi
from kernelgen.target.dtypes import Array

GUARD_BYTES = 256
UNWRITTEN = 0xFF  # NaN in every float format.
REPORTED = ("hmx_calls", "hvx_calls", "fallbacks")  # As in runtime/op.h.
_OTHER_HOST = re.compile(r"\nopcode \d+ was refused.*")  # This host is the library's own.
MAX_BYTES = (1 << 31) - (1 << 20)


def _sources(call: Call) -> list[Operand | None]:
    tensors = [
        (tensor, call.inputs[tensor.name]) for tensor in sorted(call.spec.inputs, key=lambda tensor: tensor.slot)
    ]
    return [
        *(repacked(operand) if operand and tensor.weights else operand for tensor, operand in tensors),
        *call.chained,
    ]


class Device:
    def __init__(self, image: Image, workers: int, vtcm: int, hmx: bool = True) -> None:
        self.group = Group(image, workers, vtcm, hmx)
        self.session, self.link = self.group.sessions[0], self.group.sessions[0].link
        self._arena: SharedBuffer | None = None
        self._last = Batch([], [], [])
        self._is_timed = image.remote is not None
        if self._is_timed:
            self.session.set_profiler(pinned_abi()["HTP_PROF_BASIC"])

    def close(self) -> None:
        self.group.close()
        if self._arena:
            self._arena.close()

    def _memory(self, size: int) -> SharedBuffer:
        if self._arena and self._arena.size < size:
            self.group.release(self._arena)
            self._arena = None
        if not self._arena:
            self._arena = SharedBuffer(min(MAX_BYTES, 1 << max(22, size.bit_length())))
            self.group.share(self._arena)
        return self._arena

    def stage(self, call: Call) -> tuple[Batch, Array]:
        """Copies the inputs in. Returns the batch, whose last tensors are the results, and their guarded memory."""
        tensors, end, operands = [], 0, _sources(call)
        for operand in filter(None, operands):
            number = operand.dtype.number
            tensors.append(WireTensor(0, end, operand.memory.size, number, operand.ne, operand.nb, operand.flags))
            end += operand.memory.size + -operand.memory.size % GUARD_BYTES + GUARD_BYTES
        first, results = end, sorted(call.results, key=lambda result: result.tensor.slot)
        for result in results:
            strides = packed_strides(result.dtype, result.ne)
            tensors.append(WireTensor(0, end + GUARD_BYTES, result.bytes, result.dtype.number, result.ne, strides))
            end += GUARD_BYTES + result.bytes + -result.bytes % GUARD_BYTES
        total = end + GUARD_BYTES
        if total > MAX_BYTES or any(max(*t.ne, *t.nb) >= 1 << 32 for t in tensors):
            raise RefusedError(f"{call.spec.name}: its tensors take more than 2 GiB, the limit of one call")

        arena = self._memory(total)
        memory = np.frombuffer(arena.memory, np.uint8)
        for operand, tensor in zip(filter(None, operands), tensors, strict=False):
            memory[tensor.offset : tensor.offset + tensor.size] = operand.memory
        memory[first:total] = UNWRITTEN
        written = range(len(tensors) - len(results), len(tensors))
        for result, tensor in zip(results, tensors[written[0] :], strict=True):
            if updated := call.inputs.get(result.tensor.updates or ""):
                memory[tensor.offset : tensor.offset + tensor.size] = updated.packed().reshape(-1)
        indices = iter(range(len(tensors)))
        sources = [next(indices) if operand else None for operand in operands]
        op = WireOp(call.spec.opcode, sources, list(written), call.words("params"), call.words("kernel_params"))
        self.link.upload(arena, 0, total)
        return Batch([WireBuffer(self.link.fd_of(arena), arena.size)], tensors, [op]), memory[first:total]

    def _time_of_last(self) -> tuple[int, int]:
        record = self.session.record(self._last)
        return (int(record["cycles_stop"]) - int(record["cycles_start"])) % (1 << 32), int(record["usecs"])

    def time_again(self) -> tuple[int, int]:
        """Repeats a real device's last run, whose tensors are there. Returns the cycles and the microseconds."""
        if self.session.submit(self._last)["status"] != pinned_abi()["HTP_STATUS_OK"]:
            raise RefusedError(self.group.take_log() or "the device refused to repeat a call")
        return self._time_of_last()

    def run(self, call: Call) -> tuple[list[Array], dict[str, Any]]:
        """Returns the bytes of each result, and the counts."""
        batch, memory = self.stage(call)
        self.group.take_counts()
        self.group.take_log()
        statuses = self.group.submit(batches := self.group.batches(batch))
        counts, log = self.group.take_counts(), _OTHER_HOST.sub("", self.group.take_log())
        if set(statuses) != {pinned_abi()["HTP_STATUS_OK"]}:
            raise RefusedError(log or f"{call.spec.name}: the library answered with status {max(statuses)}")
        reports = [session.report(sent) for session, sent in zip(self.group.sessions, batches, strict=True)]
        counts |= {name: max(report[i] for report in reports) for i, name in enumerate(REPORTED)}
        if self._is_timed:
            self._last = batch
            counts["cycles"], counts["microseconds"] = self._time_of_last()
        by_slot = batch.tensors[-len(call.results) :]
        first = by_slot[0].offset - GUARD_BYTES
        self.link.download(self._memory(0), first, first + memory.size)
        starts = [by_slot[result.tensor.slot].offset - by_slot[0].offset + GUARD_BYTES for result in call.results]
        spans = [(start, start + result.bytes) for start, result in zip(starts, call.results, strict=True)]
        guards = [memory[at : at + GUARD_BYTES] for start, end in spans for at in (start - GUARD_BYTES, end)]
        if any((guard != UNWRITTEN).any() for guard in guards):
            raise KernelError(f"{call.spec.name}: the kernel wrote outside its result")
        return [memory[start:end].copy() for start, end in spans], counts
