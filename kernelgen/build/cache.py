"""Build products, kept by their content. Two builds may run at once, and either may be stopped."""

import fcntl
import hashlib
import shutil
import subprocess
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from kernelgen import locations
from kernelgen.errors import BuildError


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


def contents(files: Iterable[Path]) -> str:
    return digest([(file.name, file.read_bytes()) for file in sorted(files)])


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_name(folder.name + ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def cached(kind: str, key: str, make: Callable[[Path], object]) -> Path:
    """The folder that `make` filled. It gets its name only once it is whole."""
    folder = locations.cache() / kind / key
    if folder.is_dir():
        return folder
    with locked(folder):
        if not folder.is_dir():
            unfinished = folder.with_name(key + ".unfinished")
            shutil.rmtree(unfinished, ignore_errors=True)
            unfinished.mkdir()
            make(unfinished)
            unfinished.rename(folder)
    return folder


def run_tool(command: Sequence[str | Path], folder: Path | None = None) -> str:
    try:
        done = subprocess.run(
            command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
        )
    except OSError as error:
        raise BuildError(f"cannot run {command[0]}: {error.strerror}") from None
    if done.returncode:
        output = (done.stdout[-3000:] + done.stderr[:6000]).strip()
        raise BuildError(f"{Path(command[0]).name} failed with status {done.returncode}:\n{output}")
    return done.stdout
