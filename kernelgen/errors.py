"""The errors that reach a user as one line, without a traceback."""

import difflib
from collections.abc import Iterable


class Error(Exception):
    exit_status = 2


class SpecError(Error):
    """A spec is wrong."""


class KernelError(Error):
    """The library refused a call, or broke one of the emulator's rules."""


class DeviceLostError(KernelError):
    """The DSP's process ended. On an emulator, that is most often because the library broke a strict rule."""


class DeviceError(Error):
    """A real device cannot be reached, or cannot run the library."""


class LibraryError(DeviceError):
    """The DSP's loader refused it."""


class UsageError(Error, ValueError):
    """An argument is wrong."""


class BuildError(Error):
    """A tool failed, or what it made did not pass a check."""

    exit_status = 1


def unknown(kind: str, name: object, known: Iterable[str]) -> str:
    choices = sorted(known)
    by_case = {choice.lower(): choice for choice in choices}
    near = difflib.get_close_matches(str(name).lower(), by_case, n=1)
    if near:
        return f'unknown {kind} "{name}". Did you mean "{by_case[near[0]]}"?'
    return f'unknown {kind} "{name}".' + (f" Choose from: {', '.join(choices)}." if 0 < len(choices) <= 12 else "")
