"""Searches a spec's knobs on the simulator, one at a time."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from statistics import geometric_mean

import numpy as np

from kernelgen.arch import Arch
from kernelgen.bench import cases_of, run_once
from kernelgen.build.hexagon import hexagon_library
from kernelgen.build.objects import in_parallel
from kernelgen.errors import BuildError, KernelError
from kernelgen.render import generate
from kernelgen.run.images import build_image
from kernelgen.spec.load import load_specs
from kernelgen.spec.model import Spec
from kernelgen.verify import cases_of as verify_cases
from kernelgen.verify import verify

MAX_CASES = 8
LEAST_GAIN, MOST_LOSS = 1.005, 1.01  # On the mean, and on any one case.


@dataclass(frozen=True)
class Tuned:
    op: str
    knobs: dict[str, int]
    speedup: float  # Over the spec's defaults.


def count_trials(spec: Spec) -> int:
    return sum(len(values) - 1 for values in spec.knobs.values())


def tune(spec: Spec, arch: Arch, on_trial: Callable[[], None]) -> Tuned:
    """A setting wins only if it also passes `verify`."""
    cases, aliases = cases_of([spec]), [other for other in load_specs() if other.lineage == spec.lineage]
    cases = cases[:: -(-len(cases) // MAX_CASES) or 1]
    problems = [(case.op, case.make(np.random.default_rng(0))) for case in cases]

    defaults = {name: values[0] for name, values in spec.knobs.items()}

    def set_to(knobs: Mapping[str, int]) -> Spec:
        return replace(spec, tuned={arch.name: dict(knobs)})

    def cycles(knobs: Mapping[str, int]) -> list[int]:
        if hexagon_library(generate([set_to(knobs)], arch), arch).in_source_order and knobs != defaults:
            raise BuildError("a qfloat value was spilled, and CMake cannot compile a file again as `build` does")
        image = build_image([set_to(knobs)], arch, "sim")
        image = replace(image, timing_only=all(case.may_skip_arithmetic for case in cases))
        return in_parallel(lambda problem: run_once([spec, *aliases], image, *problem)[1]["cycles"], problems)

    def is_right(knobs: Mapping[str, int]) -> bool:
        work = [(spec, case) for case in verify_cases(spec)]
        return all(result.passed for result in verify(build_image([set_to(knobs)], arch, "sim"), [spec], work))

    best = Tuned(spec.name, defaults, 1)
    usual = cycles(best.knobs)
    for name, values in spec.knobs.items() if problems else ():
        for value in values[1:]:
            knobs = best.knobs | {name: value}
            try:
                gains = [before / after for before, after in zip(usual, cycles(knobs), strict=True)]
            except (BuildError, KernelError):  # Too much unrolling spills qfloat values, or the tiles do not fit.
                gains = [1 / MOST_LOSS]
            if geometric_mean(gains) > LEAST_GAIN * best.speedup and min(gains) > 1 / MOST_LOSS and is_right(knobs):
                best = Tuned(spec.name, knobs, geometric_mean(gains))
            on_trial()
    return best
