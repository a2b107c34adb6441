"""Runs cases on the simulator. A result is checked before its cycles count."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from kernelgen.bench.cases import TILE_PRODUCTS, BenchCase
from kernelgen.build.cache import cached, contents, digest
from kernelgen.errors import BuildError
from kernelgen.locations import PACKAGE
from kernelgen.run.link import Image
from kernelgen.run.npu import Npu
from kernelgen.run.tensors import Quantized
from kernelgen.spec.model import Spec
from kernelgen.timing import parameters
from kernelgen.verify.case import Problem, nmse

THEIR_BOUND = 5e-4  # What llama.cpp's own tests allow.
SPEEDS = {"HMX x0.5": (0.5, 1), "HMX x2": (2, 1), "DDR x0.5": (1, 0.5), "DDR x2": (1, 2)}

Counts = dict[str, Any]


@dataclass(frozen=True)
class Outcome:
    case: BenchCase
    roofline: int  # Cycles.
    ours: Counts
    theirs: Counts | None

    @property
    def ratio(self) -> float | None:
        return self.theirs["cycles"] / self.ours["cycles"] if self.theirs else None

    @property
    def ratios_at_other_speeds(self) -> dict[str, float]:
        theirs = self.theirs["at_other_speeds"] if self.theirs else {}
        return {name: cycles / self.ours["at_other_speeds"][name] for name, cycles in theirs.items()}


def binding_unit(counts: Counts) -> str:
    return str(max(counts["busy"], key=counts["busy"].get))


def _run(specs: Sequence[Spec], image: Image, op: str, problem: Problem) -> tuple[Any, Counts]:
    with Npu(specs, image, image.arch.hvx_units, image.arch.vtcm_bytes) as npu:
        return npu.run(op, *problem.tensors, **problem.keywords), npu._counts


def count(specs: Sequence[Spec], image: Image, case: BenchCase, problem: Problem, other_speeds: bool = False) -> Counts:
    result, counts = _run(specs, image, case.op, problem)
    counts = {
        name: value
        for name, value in counts.items()
        if name not in ("regions", "mappings_made", "vtcm_acquisitions", "vtcm_held")
    }
    counts["nmse"] = nmse(result, problem.want)
    if not counts["nmse"] <= (problem.bound if image.strict else THEIR_BOUND):
        whose = "our" if image.strict else "llama.cpp's"
        raise BuildError(
            f"{case.op}, {case.name}: {whose} result is wrong (NMSE {counts['nmse']:.1e}), so it is not timed"
        )
    counts["at_other_speeds"] = {}
    for name, (hmx, ddr) in SPEEDS.items() if other_speeds else ():
        varied = replace(image, hmx_speed=hmx, ddr_speed=ddr, timing_only=True, trace=None)
        same = hmx != 1 and not counts["hmx_tiles"]
        counts["at_other_speeds"][name] = (counts if same else _run(specs, varied, case.op, problem)[1])["cycles"]
    return counts


def _roofline(case: BenchCase, problem: Problem, image: Image) -> int:
    arrays = [t.data if isinstance(t, Quantized) else t for t in problem.tensors if t is not None]
    moved = case.ddr_bytes or sum(array.nbytes for array in arrays) + 4 * problem.want.size
    timing = parameters(image.arch)
    return round(max(moved / timing["ddr_bytes_per_cycle"], case.products / TILE_PRODUCTS * timing["hmx_tile_cycles"]))


@cache
def _cases_key() -> str:
    return contents([*(PACKAGE / "verify").glob("*.py"), PACKAGE / "bench/cases.py"])


def measure(
    specs: Sequence[Spec], case: BenchCase, ours: Image, theirs: Image | None, traces: Path | None = None
) -> Outcome:
    """Counts are kept in the cache, since a simulated run always comes out the same."""
    problem = cache(lambda: case.make(np.random.default_rng(0)))

    def counts_of(image: Image, label: str) -> Counts:
        if traces:
            file = traces.resolve() / (re.sub(r"\W+", "-", f"{case.op} {case.name} {label}") + ".json")
            _run(specs, replace(image, trace=file, timing_only=True), case.op, problem())

        def make(folder: Path) -> None:
            counts = count(specs, image, case, problem(), other_speeds=theirs is not None)
            (folder / "counts.json").write_text(json.dumps(counts | {"roofline": _roofline(case, problem(), image)}))

        key = digest(image.program, image.arguments(), case, theirs is not None, _cases_key())
        counts: Counts = json.loads((cached("benchmarks", key, make) / "counts.json").read_text())
        return counts

    our_counts = counts_of(ours, "kernelgen")
    return Outcome(case, our_counts["roofline"], our_counts, counts_of(theirs, "llama.cpp") if theirs else None)
