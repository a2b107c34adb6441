"""Bounds the stack that a kernel needs, from the frames and the calls in the assembly."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from kernelgen.build.assembly.listing import Packet, functions
from kernelgen.errors import BuildError

STACK_BYTES = 192 * 1024  # As in runtime/threads.h.
RESERVE_BYTES = 8 * 1024  # For the operating system's functions, such as its log.
THREAD_ENTRY = ("runtime/queue.c", "read_queue")  # Every kernel runs below it, or on a worker with less above it.
DISPATCH = ("main.c", "dispatch")

Place = tuple[str, str]  # A file, and a function in it.


@dataclass(frozen=True)
class Frame:
    bytes: int | None  # None if it depends on a value.
    calls: list[str]
    calls_pointers: bool
    is_global: bool
    is_pointed_to: bool  # From its own file.
    points_to: list[str]


class Chain(NamedTuple):
    bytes: int = 0
    names: tuple[str, ...] = ()


def _joined(chains: list[Chain]) -> Chain:
    return Chain(sum(chain.bytes for chain in chains), tuple(name for chain in chains for name in chain.names))


def frames_of(listing: str) -> dict[str, Frame]:
    exported = set(re.findall(r"\.globl\s+(\w+)", listing))
    in_tables = set(re.findall(r"\.word\s+([A-Za-z_][\w.]*)", listing))
    frames = {}
    for name, body in functions(listing):
        code = "\n".join(text for part in body if isinstance(part, Packet) for text in part.instructions)
        sizes = [int(n) + 8 for n in re.findall(r"\ballocframe\((?:r29,)?#(\d+)", code)]
        steps = re.findall(r"\br29 = (?:add|and)\(r29,#+-(\d+)\)", code)
        varies = re.search(r"\br29 = (?!(add|and)\(r(29|30),#)", code)
        frames[name] = Frame(
            None if varies else max(sizes, default=0) + sum(map(int, set(steps))),
            sorted(set(re.findall(r"\b(?:call|jump)(?::n?t)? #*([A-Za-z_][\w.]*)", code))),
            bool(re.search(r"\b(callr|jumpr(:n?t)?) r(?!31)", code)),
            name in exported,
            name in in_tables,
            sorted(set(re.findall(r"##([A-Za-z_][\w.]*)@(?:PCREL|GOT)", code))),
        )
    return frames


class _Calls:
    def __init__(self, files: Mapping[str, Mapping[str, Frame]]) -> None:
        self.frames = {(file, name): frame for file, frames in files.items() for name, frame in frames.items()}
        self._exported = {place[1]: place for place, frame in self.frames.items() if frame.is_global}
        self._known: dict[Place, tuple[Chain, Chain | None]] = {}

    def _resolve(self, file: str, names: Iterable[str]) -> set[Place]:
        places = ((file, name) if (file, name) in self.frames else self._exported.get(name) for name in names)
        return {place for place in places if place}

    def direct(self, place: Place) -> set[Place]:
        return self._resolve(place[0], self.frames[place].calls)

    def pointed_to(self, entry: Place) -> set[Place]:
        """What a call through a pointer may reach: any function whose address is in the kernel's code or tables."""
        seen, pointed = [entry], set[Place]()
        for place in seen:
            pointed |= self._resolve(place[0], self.frames[place].points_to)
            pointed |= {p for p, frame in self.frames.items() if p[0] == place[0] and frame.is_pointed_to}
            seen += sorted((self.direct(place) | pointed) - set(seen))
        return pointed

    def _chains(self, place: Place, above: tuple[Place, ...] = ()) -> tuple[Chain, Chain | None]:
        """The deepest chain of direct calls, and the deepest that ends in a call through a pointer."""
        frame = self.frames[place]
        if place in above or frame.bytes is None:
            cause = "calls itself" if place in above else "has an array of variable length"
            raise BuildError(f"{place[0]}: {place[1]} {cause}, so its stack has no bound")
        if place not in self._known:
            own = Chain(frame.bytes, (place[1],))
            below = [self._chains(callee, (*above, place)) for callee in self.direct(place) if place != DISPATCH]
            ends = [end for _, end in below if end] + [Chain()] * frame.calls_pointers
            whole = _joined([own, max((chain for chain, _ in below), default=Chain())])
            self._known[place] = whole, _joined([own, max(ends)]) if ends else None
        return self._known[place]

    def deepest(self, entry: Place, pointed: set[Place]) -> Chain:
        """No function is taken to reach itself through a pointer. So at the worst, all that are pointed to and call
        through pointers again are on the stack at once."""
        whole, end = self._chains(entry)
        targets = {place: self._chains(place) for place in sorted(pointed)} if end else {}
        through = {place: chain for place, (_, chain) in targets.items() if chain}
        deeper = (
            _joined([end or Chain(), *(through[place] for place in through if place != last), chain])
            for last, (chain, _) in targets.items()
        )
        return max([whole, *deeper])


def check_stack(files: Mapping[str, Mapping[str, Frame]]) -> None:
    calls = _Calls(files)
    chains = {entry: calls.deepest(entry, calls.pointed_to(entry)) for entry in sorted(calls.direct(DISPATCH))}
    # The exchanges between devices dispatch a kernel in their turn.
    exchange = max((chain.bytes for (file, _), chain in chains.items() if file.startswith("runtime/")), default=0)
    above = calls.deepest(THREAD_ENTRY, set()).bytes + exchange + RESERVE_BYTES
    for (_, entry), chain in chains.items():
        if above + chain.bytes > STACK_BYTES:
            raise BuildError(
                f"{entry.removeprefix('op_')}: may need {-(-(above + chain.bytes) // 1024)} KiB of stack, and a thread "
                f"has {STACK_BYTES // 1024}. Keep large arrays in VTCM. The deepest calls: {', '.join(chain.names)}"
            )
