"""Build products, kept by their content. Two builds may run at once, and either may be stopped."""

import fcntl
import hashlib
import json
import shutil
import subprocess
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from kernelgen import locations
from kernelgen.errors import BuildError

_CHECKSUMS = ".checksums.json"


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


def contents(files: Iterable[Path]) -> str:
    return digest([(file.name, file.read_bytes()) for file in sorted(files)])


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_name(folder.name + ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            yield
        finally:
            fcntl.flock(lock, fcntl.LOCK_UN)  # Closing would not do, if a forked child shares the file.


def cached(kind: str, key: str, make: Callable[[Path], object]) -> Path:
    """The folder that `make` filled. It is made again if a file is no longer as it was, as after a power cut."""

    def make_and_list(folder: Path) -> None:
        make(folder)
        files = [file for file in folder.rglob("*") if file.is_file()]
        listed = {file.relative_to(folder).as_posix(): _checksum(file) for file in files}
        (folder / _CHECKSUMS).write_text(json.dumps(listed))

    return made_once(kind, key, make_and_list, _is_intact)


def made_once(
    kind: str, key: str, make: Callable[[Path], object], is_usable: Callable[[Path], bool] = Path.is_dir
) -> Path:
    """The folder gets its name only once it is whole."""
    folder = locations.cache() / kind / key
    if is_usable(folder):
        return folder
    with locked(folder):
        if not is_usable(folder):
            unfinished = folder.with_name(key + ".unfinished")
            for stale in (unfinished, folder):
                shutil.rmtree(stale, ignore_errors=True)
            unfinished.mkdir()
            make(unfinished)
            unfinished.rename(folder)
    return folder


def _checksum(file: Path) -> int:
    return zlib.crc32(file.read_bytes())


def _is_intact(folder: Path) -> bool:
    try:
        listed = json.loads((folder / _CHECKSUMS).read_text())
        return all(_checksum(folder / name) == checksum for name, checksum in listed.items())
    except (FileNotFoundError, ValueError):
        return False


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
