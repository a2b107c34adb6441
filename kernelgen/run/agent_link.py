"""A real device in the place of an emulator's process. It has a copy of each shared buffer."""

from collections.abc import Sequence
from contextlib import closing
from typing import Any

import numpy as np

from kernelgen.errors import DeviceError, UsageError
from kernelgen.run.agent import Agent, Kind
from kernelgen.run.link import COUNTED, Image, SharedBuffer
from kernelgen.run.remote import Remote
from kernelgen.target.abi import pinned_abi
from kernelgen.target.arch import ARCHS, Arch, find_arch

MAP_AT_ONCE, MAP_WHEN_ASKED = 2, 3  # As in ggml/fastrpc.h.


def arch_of(remote: Remote, wanted: str | None = None) -> Arch:
    with closing(Agent(remote)) as agent:
        name = f"v{agent.version}"
    if name not in ARCHS:
        raise DeviceError(f"{agent.name}: its NPU is {name}, and kernelgen knows {', '.join(ARCHS)}")
    if wanted is not None and find_arch(wanted) != ARCHS[name]:
        raise UsageError(f"{agent.name}: its NPU is {name}, and not {wanted}")
    return ARCHS[name]


class AgentLink:
    queue_id = 0

    def __init__(self, image: Image, remote: Remote) -> None:
        self._agent = Agent(remote, [image.library])
        self._shared: dict[int, SharedBuffer] = {}  # By the device's fd.
        self._response, self._has_failed = b"", False

    def close(self) -> None:
        self._agent.close()

    def open_library(self) -> tuple[int, int]:
        self.queue_id = self._agent.call(Kind.OPEN, payload=self._agent.libraries[0].encode())[0]
        return 0, 0

    def take_log(self) -> str:
        has_failed, self._has_failed = self._has_failed, False
        return "\n".join(self._agent.take_log() if has_failed else self._agent.take_errors())

    def invoke(
        self, handle: int, scalars: int, inputs: Sequence[bytes] = (), outputs: Sequence[int] = ()
    ) -> tuple[int, int, bytes]:
        error, result = self._agent.call(Kind.INVOKE, scalars >> 24, sum(outputs), b"".join(inputs))
        self._has_failed |= error != 0
        return error, handle, result

    def share(self, buffer: SharedBuffer, at_once: bool = False) -> None:
        self._shared[self._agent.call(Kind.SHARE, MAP_AT_ONCE if at_once else MAP_WHEN_ASKED, buffer.size)[0]] = buffer

    def unshare(self, buffer: SharedBuffer) -> None:
        self._agent.call(Kind.UNSHARE, fd := self.fd_of(buffer))
        del self._shared[fd]

    def fd_of(self, buffer: SharedBuffer) -> int:
        return next(fd for fd, known in self._shared.items() if known is buffer)

    def upload(self, buffer: SharedBuffer, start: int, end: int) -> None:
        self._agent.call(Kind.PUT, self.fd_of(buffer), start, memoryview(buffer.memory)[start:end])

    def download(self, buffer: SharedBuffer, start: int, end: int) -> None:
        buffer.memory[start:end] = self._agent.call(Kind.GET, self.fd_of(buffer), (end - start) << 32 | start)[1]

    def take_counts(self) -> dict[str, Any]:
        """A chip counts none of these."""
        return dict.fromkeys(COUNTED)

    def write_packet(self, message: bytes, buffers: Sequence[tuple[int, int, int]]) -> None:
        ((fd, size, _),) = buffers
        self.upload(self._shared[fd], 0, size)
        self._response = self._agent.call(Kind.BATCH, fd, size, message)[1]
        self.download(self._shared[fd], 0, size)
        status = np.frombuffer(self._response, pinned_abi().record("htp_opbatch_rsp"))[0]["status"]
        self._has_failed |= status != pinned_abi()["HTP_STATUS_OK"]

    def read_packet(self) -> tuple[bytes, int]:
        return self._response, 1
