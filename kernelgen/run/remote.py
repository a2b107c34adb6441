"""A real device, and our folder on it."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from kernelgen.build.agent import System, agent_program
from kernelgen.errors import DeviceError
from kernelgen.run.shells import Shell, open_shell

ANDROID_FOLDER = "/data/local/tmp/kernelgen"
LOG_LINES, LOG_PATIENCE = 20, 5
_ALL_LEVELS = b"0x1f\n"  # In a file named after a program, it has the driver pass the DSP's log on.

_SURVEY = 'echo; uname -m; if command -v getprop >/dev/null; then echo android; else echo linux; fi; echo "$HOME"'
_LIST = 'cd "$1" 2>/dev/null || exit 0; shift; sha256sum "$@" 2>/dev/null || true'
# A file gets its name only once it is whole.
_PUSH = (
    'mkdir -p "$1" && cd "$1" || exit; cat >"$2.$$" && echo "$3  $2.$$" | sha256sum -c >/dev/null'
    ' && chmod 755 "$2.$$" && mv -f "$2.$$" "$2" && exit; rm -f "$2.$$"; echo "cannot store $1/$2" >&2; exit 1'
)
_START = 'exec env ADSP_LIBRARY_PATH="$1" DSP_LIBRARY_PATH="$1" "$1/$2"'
_LOGS = {"android": 'logcat -d -v raw --pid="$1" "*:W"', "linux": 'journalctl -q -b -o cat -p warning _PID="$1"'}


def _checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


@dataclass(frozen=True)
class Remote:
    shell: Shell
    system: System
    folder: str

    def install(self, libraries: Sequence[Path] = ()) -> tuple[list[str], list[str]]:
        """Pushes what is not there yet. Returns the command that starts the agent, and the libraries' names."""
        program, contents = agent_program(self.system).read_bytes(), [library.read_bytes() for library in libraries]
        agent, names = f"agent-{_checksum(program)[:16]}", [f"lib{_checksum(data)[:16]}.so" for data in contents]
        files = {agent: program, f"{agent}.farf": _ALL_LEVELS} | dict(zip(names, contents, strict=True))
        found = self.shell.run(_LIST, self.folder, *files).splitlines()
        for name, data in files.items():
            if f"{_checksum(data)}  {name}" not in found:
                self.shell.run(_PUSH, self.folder, name, _checksum(data), data=data)
        return self.shell.command(_START, self.folder, agent), names

    def read_log(self, process: int) -> list[str]:
        """What the driver has passed on from the DSP, if this user may read it."""
        try:
            return self.shell.run(_LOGS[self.system], str(process), patience=LOG_PATIENCE).splitlines()
        except DeviceError:
            return []


def find_remote(device: str) -> Remote:
    shell = open_shell(device)
    machine, system, home = ["", "", *shell.run(_SURVEY).removesuffix("\n").split("\n")][-3:]
    if machine not in ("aarch64", "arm64"):
        raise DeviceError(f"{shell.name}: it is not an arm64 machine, but {machine or 'of an unknown kind'}")
    folder = ANDROID_FOLDER if shell.prefix[0] == "adb" else f"{home}/.cache/kernelgen/device"
    return Remote(shell, "android" if system == "android" else "linux", folder)
