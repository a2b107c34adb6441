"""The agent's process, at the far end of a shell, and the messages of agent/agent.c. No wait is without a limit."""

import os
import selectors
import struct
import subprocess
import time
from collections.abc import Sequence
from enum import IntEnum
from pathlib import Path

from kernelgen.errors import DeviceError, DeviceLostError, LibraryError, UsageError
from kernelgen.run.log import Log
from kernelgen.run.remote import LOG_LINES, Remote

SILENCE = 15  # Seconds. A busy agent speaks twice in each.
USUAL_TIMEOUT = 60
_HEADER, _GREETING, _PIECE = struct.Struct("<IIQII"), b"kernelgen agent\n", 1 << 20


class Kind(IntEnum):
    OPEN, INVOKE, SHARE, UNSHARE, PUT, GET, BATCH, ANSWER, FAILURE, BUSY = range(10)


def _timeout() -> int:
    text = os.environ.get("KERNELGEN_DEVICE_TIMEOUT", str(USUAL_TIMEOUT))
    if not (text.isdecimal() and int(text) > 0):
        raise UsageError(f"KERNELGEN_DEVICE_TIMEOUT must be a whole number of seconds, not {text!r}")
    return int(text)


class Agent:
    def __init__(self, remote: Remote, libraries: Sequence[Path] = ()) -> None:
        self._remote, self._timeout, self.name = remote, _timeout(), remote.shell.name
        command, self.libraries = remote.install(libraries)
        self._errors = Log()
        self._logged = self._process_id = 0
        self._received = bytearray()
        pipe = subprocess.PIPE
        self._shell = subprocess.Popen(
            command, bufsize=0, stdin=pipe, stdout=pipe, stderr=self._errors.file, process_group=0
        )
        assert self._shell.stdin
        assert self._shell.stdout
        self._pipes = self._input, self._output = self._shell.stdin, self._shell.stdout
        os.set_blocking(self._input.fileno(), False)
        try:
            while _GREETING not in self._received:
                self._exchange(memoryview(b""))
            del self._received[: self._received.index(_GREETING) + len(_GREETING)]
            self._process_id, self.version = divmod(self._answer("there is no NPU", DeviceError)[0], 1 << 32)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._shell.kill()
        for file in (*self._pipes, self._errors.file):
            file.close()
        self._shell.wait()

    def take_errors(self) -> list[str]:
        """What the agent, its driver and the shell have printed since the last call."""
        return self._errors.take_lines()

    def take_log(self) -> list[str]:
        """The same, and the device's own log. That takes a while."""
        lines = self._remote.read_log(self._process_id) if self._process_id else []
        new, self._logged = lines[self._logged :], max(len(lines), self._logged)
        return [*self.take_errors(), *new][-LOG_LINES:]

    def call(self, kind: Kind, number: int = 0, value: int = 0, payload: bytes | memoryview = b"") -> tuple[int, bytes]:
        """Returns the answer's value and payload."""
        for part in (_HEADER.pack(kind, number, value, len(payload), 0), payload):
            left = memoryview(part)
            while left:
                left = left[self._exchange(left) :]
        if kind == Kind.OPEN:
            return self._answer("the library does not load", LibraryError)
        return self._answer("", DeviceLostError)

    def _answer(self, meaning: str, error: type[Exception]) -> tuple[int, bytes]:
        deadline = time.monotonic() + self._timeout
        while True:
            kind, _, value, size, _ = _HEADER.unpack(self._read(_HEADER.size))
            payload = self._read(size)
            if kind == Kind.ANSWER:
                return value, payload
            if kind == Kind.FAILURE or time.monotonic() > deadline:
                hang = f"the DSP has not answered for {self._timeout} s, which KERNELGEN_DEVICE_TIMEOUT sets"
                cause = ": ".join(filter(None, (self.name, meaning, payload.decode(errors="replace") or hang)))
                raise error("\n".join([cause, *self.take_log()]))

    def _read(self, size: int) -> bytes:
        while len(self._received) < size:
            self._exchange(memoryview(b""))
        data = bytes(self._received[:size])
        del self._received[:size]
        return data

    def _exchange(self, data: memoryview) -> int:
        """Takes what has come, or else sends some of `data`. Returns how much."""
        with selectors.DefaultSelector() as selector:
            selector.register(self._output, selectors.EVENT_READ)
            if data:
                selector.register(self._input, selectors.EVENT_WRITE)
            ready = [key.fileobj for key, _ in selector.select(SILENCE)]
        if not ready:
            raise DeviceError(f"{self.name}: the connection is lost: there was no answer for {SILENCE} s")
        try:
            if self._output not in ready:
                return os.write(self._input.fileno(), data[:_PIECE])
            if more := os.read(self._output.fileno(), _PIECE):
                self._received += more
                return 0
        except BrokenPipeError:
            pass
        raise self._ended()

    def _ended(self) -> DeviceError:
        try:
            status = self._shell.wait(2)
        except subprocess.TimeoutExpired:
            status = 0
        what = "the connection is lost, or the agent has ended" if self._process_id else "the agent does not start"
        return DeviceError("\n".join([f"{self.name}: {what} (status {status})", *self.take_errors()[-LOG_LINES:]]))
