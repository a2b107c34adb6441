"""Collects what a device's process prints."""

import os
import tempfile


class Log:
    """A file, because a pipe that nobody reads would stall the process."""

    def __init__(self) -> None:
        self.file = tempfile.TemporaryFile()  # noqa: SIM115
        self._read = 0

    def take_lines(self) -> list[str]:
        """What has been printed since the last call."""
        text = os.pread(self.file.fileno(), 1 << 24, self._read)
        self._read += len(text)
        return [line.removeprefix("npu: ") for line in text.decode(errors="replace").splitlines()]
