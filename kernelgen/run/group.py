"""Devices that share memory, and each compute a part of every op."""

import selectors
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, cast

from kernelgen.run.agent_link import AgentLink
from kernelgen.run.batch import Batch, WireBuffer, WireOp, WireTensor
from kernelgen.run.link import Image, Link, SharedBuffer
from kernelgen.run.session import Session
from kernelgen.target.abi import pinned_abi

MAX_DEVICES = 4
FENCE_BYTES = 128
_ADDED_UP = ("hmx_tiles", "dma_bytes", "ddr_bytes", "packets", "vector_instructions", "spills")


class Group:
    def __init__(self, image: Image, workers: int, vtcm: int, hmx: bool = True) -> None:
        self.sessions: list[Session] = []
        with ExitStack() as stack:
            self.fences = SharedBuffer(4096)
            stack.callback(self.fences.close)
            for _ in range(image.devices):
                link = AgentLink(image, image.remote) if image.remote else Link(image, workers)
                stack.callback(link.close)
                self.sessions.append(Session(link))
                stack.callback(self.sessions[-1].block.close)
                self.sessions[-1].start(workers, vtcm, hmx)
            self.share(self.fences)
            self.close = stack.pop_all().close

    def share(self, buffer: SharedBuffer) -> None:
        for session in self.sessions:
            session.link.share(buffer)

    def release(self, buffer: SharedBuffer) -> None:
        for session in self.sessions:
            session.release(buffer)
        buffer.close()

    def batches(self, batch: Batch) -> list[Batch]:
        """For each device: the batch, after an op that tells the device its place."""
        abi, size = pinned_abi(), len(self.sessions)
        ne, nb = (FENCE_BYTES // 4, size, 1, 1), (4, FENCE_BYTES, FENCE_BYTES * size, FENCE_BYTES * size)
        fences = WireTensor(len(batch.buffers), 0, nb[2], abi["HTP_TYPE_I32"], ne, nb, abi["HTP_TENSOR_FENCE"])
        buffers, tensors = [*batch.buffers, WireBuffer(self.fences.fd, self.fences.size)], [*batch.tensors, fences]
        joins = (WireOp(abi["HTP_OP_MDEV_GROUP"], [len(batch.tensors)], [], [index]) for index in range(size))
        return [Batch(buffers, tensors, [join, *batch.ops]) for join in joins] if size > 1 else [batch]

    def submit(self, batches: Sequence[Batch]) -> list[int]:
        """Returns each device's status. A device that is lost raises at once."""
        if len(batches) == 1:
            return [int(self.sessions[0].submit(batches[0])["status"])]
        statuses = {}
        with selectors.DefaultSelector() as selector:
            for session, batch in zip(self.sessions, batches, strict=True):
                session.send(batch)
                selector.register(cast(Link, session.link), selectors.EVENT_READ, session)
            while selector.get_map():
                for key, _ in selector.select():
                    statuses[key.data] = int(key.data.receive()["status"])
                    selector.unregister(key.fileobj)
        return [statuses[session] for session in self.sessions]

    def take_counts(self) -> dict[str, Any]:
        """The slowest device's, with the amounts of work added up."""
        each = [session.link.take_counts() for session in self.sessions]
        if len(each) == 1:
            return each[0]
        slowest = max(each, key=lambda counts: counts.get("cycles", counts["vtcm_peak"]))
        return slowest | {name: sum(counts[name] for counts in each) for name in _ADDED_UP if name in slowest}

    def take_log(self) -> str:
        """A failure's cause, without the other devices' news of it."""
        lines = dict.fromkeys(line for session in self.sessions for line in session.link.take_log().splitlines())
        return "\n".join([line for line in lines if not line.startswith("group: device")] or lines)
