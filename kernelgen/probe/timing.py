"""The cycle model's parameters, from loops that each depend on one that is not known yet."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from kernelgen.errors import KernelError, LibraryError
from kernelgen.probe.library import LackingError, Library, Process, own_process
from kernelgen.target.timing import parameters
from kernelgen.target.timing.file import is_plausible

LINE, STEP = 128, 37  # As in kernels/timing.c.
MOST_LINES = 1 << 16  # No L2 cache has 8 MiB.
REPEATS = 3
TIMER_MHZ = 19.2


@dataclass(frozen=True)
class Clock:
    process: Process
    known: Mapping[str, float]  # What has been measured, and else what is built in.

    def __call__(self, kernel: str, argument: int = 0, turns: int = 1024) -> float:
        """The cycles of one turn. Two lengths cancel what is done once, and the least of some runs what else ran."""
        short, long = (
            min(int(self.process.run(kernel, argument, n)[0]) for _ in range(REPEATS)) for n in (turns, 2 * turns)
        )
        return (long - short) / turns

    def packets(self, count: int) -> float:
        return count * self.known["packet_cycles"]

    def load(self, lines: int) -> float:
        """From one of so many lines, which are read round and round."""
        lines += lines % STEP == 0
        return self("load_from_lines", lines, max(lines, 1024))


def _ddr_latency(clock: Clock) -> float:
    transfer = LINE * clock.known["core_mhz"] / (1000 * clock.known["l2_fill_gb_per_s"])
    return clock.load(MOST_LINES) - clock.load(1) - transfer


def _l2_kib(clock: Clock) -> float:
    """The most lines of which less than a quarter miss."""
    fits, spills, limit = 512.0, float(MOST_LINES), clock.load(1) + clock.known["ddr_latency_cycles"] / 4
    while spills > 1.03 * fits:
        middle = (fits * spills) ** 0.5
        fits, spills = (middle, spills) if clock.load(int(middle)) < limit else (fits, middle)
    return round(fits * LINE / 1024 / 16) * 16


def _per_tile(clock: Clock, kernel: str) -> float:
    return (clock(kernel, 64, 32) - clock(kernel, 32, 32)) / 32


def _beyond(cycles: float) -> float:
    """For a difference, which noise may take below zero."""
    return max(cycles, 0)


# In order: each may use those before it.
MEASURES: dict[str, Callable[[Clock], float]] = {
    "core_mhz": lambda clock: clock("tick_of_the_timer") * TIMER_MHZ,
    "packet_cycles": lambda clock: clock("two_packets") / 2,
    "branch_cycles": lambda clock: _beyond(clock("two_packets_and_a_jump") - clock.packets(2)),
    "vector_latency_packets": lambda clock: clock("dependent_multiply") / clock.known["vector_packet_cycles"],
    "vector_to_scalar_cycles": lambda clock: _beyond(clock("scalar_load_from_vtcm") - clock.packets(1)),
    "scatter_lanes_per_cycle": lambda clock: 64 / clock("scatter_of_64_lanes"),
    "ddr_gb_per_s": lambda clock: 32768 / clock("fetch_of_32_kib", turns=128) * clock.known["core_mhz"] / 1000,
    "ddr_latency_cycles": _ddr_latency,
    "l2_kib": _l2_kib,
    "atomic_cycles": lambda clock: _beyond(clock("locked_load_and_store") - clock.packets(3)),
    "service_cycles": lambda clock: _beyond(clock("system_call") - clock("empty_call")),
    "wake_cycles": lambda clock: clock("wake_of_a_sleeper", turns=16),
    "copy_bytes_per_cycle": lambda clock: 4096 / (clock("copy_in_cache", 8192, 64) - clock("copy_in_cache", 4096, 64)),
    "libm_cycles": lambda clock: _beyond(clock("call_of_expf") - clock("empty_call")),
    "hmx_tile_cycles": lambda clock: _per_tile(clock, "run_in_fp16"),
    "hmx_integer_cycles": lambda clock: _per_tile(clock, "run_in_integers") / 4,
    "vtcm_bytes_per_cycle": lambda clock: 65536 / clock("traffic_in_vtcm", turns=16),
}


def measure(name: str, library: Library, found: Mapping[str, float]) -> float | str:
    """Returns the value, or why there is none."""
    arch = library.image.arch
    try:
        with own_process(library, hmx=name.startswith(("hmx", "vtcm"))) as process:
            value = MEASURES[name](Clock(process, parameters(replace(arch, own_timing=())) | dict(found)))
    except LackingError:
        return "the chip lacks what this needs"
    except ZeroDivisionError:
        return "its loop took no time"
    except (KernelError, LibraryError) as error:
        return str(error)
    return value if is_plausible(arch, name, value) else f"{value:.4g} was measured, which cannot be"
