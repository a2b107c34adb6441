"""The two ways to a device's shell, adb and ssh, and what their failures mean."""

import os
import shlex
import subprocess
from dataclasses import dataclass

from kernelgen.errors import DeviceError, UsageError

PATIENCE = 20  # Seconds for a command that moves next to nothing.
SLOWEST_RATE = 50_000  # Bytes in a second.
_SSH = ("ssh", "-T", "-a", "-x", "-oBatchMode=yes", "-oConnectTimeout=10", "-oClearAllForwardings=yes", "--")
_ADB_STATES = {
    "unauthorized": "it is not authorised. Unlock it, and allow USB debugging for this computer",
    "no": "this user may not open its USB port. adb needs a udev rule for it",
}
_SSH_CAUSES = {
    "Permission denied": "it does not accept your key. ssh must get in without a question: try ssh-copy-id",
    "Host key verification failed": "its host key is unknown, or has changed. Connect once with ssh",
}


@dataclass(frozen=True)
class Shell:
    name: str  # As --device takes it.
    prefix: tuple[str, ...]

    def command(self, script: str, *arguments: str) -> list[str]:
        """`script` is ours. Everything else reaches it as $1 and on, whichever shell the device logs in with."""
        return [*self.prefix, shlex.join(["sh", "-c", script, "sh", *arguments])]

    def run(self, script: str, *arguments: str, data: bytes = b"", patience: float | None = None) -> str:
        seconds = patience or PATIENCE + len(data) / SLOWEST_RATE
        done = _run(self.name, self.command(script, *arguments), data, seconds)
        if done.returncode:
            raise self.failure(done.stderr.decode(errors="replace").strip() or f"status {done.returncode}")
        return done.stdout.decode(errors="replace")

    def failure(self, text: str) -> DeviceError:
        known = [cause for sign, cause in _SSH_CAUSES.items() if self.prefix[0] == "ssh" and _is_from_ssh(sign, text)]
        return DeviceError(f"{self.name}: {': '.join([*known, text.splitlines()[-1]])}")


def _is_from_ssh(sign: str, text: str) -> bool:
    """The device's own "Permission denied" is followed by no list of methods."""
    return f"{sign} (" in text or f"{sign}." in text


def _run(name: str, command: list[str], data: bytes, seconds: float) -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run(command, input=data, capture_output=True, timeout=seconds)
    except FileNotFoundError:
        raise DeviceError(f"{name}: {command[0]} is not installed, or not on the PATH") from None
    except subprocess.TimeoutExpired:
        raise DeviceError(f"{name}: the connection is lost: there was no answer for {seconds:.0f} s") from None


def _adb_serial(wanted: str) -> str:
    name = f"adb:{wanted}" if wanted else "adb"
    done = _run(name, ["adb", "devices"], b"", PATIENCE)
    if done.returncode:
        raise DeviceError(f"{name}: {done.stderr.decode(errors='replace').strip()}")
    lines = done.stdout.decode(errors="replace").splitlines()
    states = {serial: state.strip() for serial, tab, state in (line.partition("\t") for line in lines) if tab}
    if not states:
        raise DeviceError(f"{name}: there is no device. Connect one, and turn on its USB debugging")
    if wanted not in states and (wanted or len(states) > 1):
        cause = "there is no such device" if wanted else f"there are {len(states)} devices"
        raise DeviceError(f"{name}: {cause}. Choose one with --device: {', '.join(f'adb:{s}' for s in states)}")
    serial = wanted or next(iter(states))
    if (state := states[serial]) != "device":
        raise DeviceError(f"adb:{serial}: {_ADB_STATES.get(state.partition(' ')[0], f'it is {state}')}")
    return serial


def open_shell(device: str) -> Shell:
    kind, _, where = device.partition(":")
    if kind == "adb" and "\0" not in where:
        serial = _adb_serial(where or os.environ.get("ANDROID_SERIAL", ""))
        return Shell(f"adb:{serial}", ("adb", "-s", serial, "shell", "-T"))
    if kind == "ssh" and where and "\0" not in where:
        return Shell(device, (*_SSH, where))
    raise UsageError(f"the device must be adb, adb:SERIAL or ssh:HOST, not {device!r}")
