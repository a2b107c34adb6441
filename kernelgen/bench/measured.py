"""Times cases on a real device, beside the cycle model. A result is checked before its cycles count."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from statistics import geometric_mean, median_low

import numpy as np

from kernelgen.bench import measure
from kernelgen.bench.cases import BenchCase
from kernelgen.errors import BuildError
from kernelgen.run.call import bind
from kernelgen.run.device import Device
from kernelgen.run.link import Image
from kernelgen.spec.model import Spec
from kernelgen.terminal import table
from kernelgen.verify.rule import judge

RUNS = 5  # After the one that is checked, which also wakes the clocks and maps the memory.


@dataclass(frozen=True)
class Timing:
    op: str
    case: str
    measured_cycles: int
    measured_microseconds: int
    modelled_cycles: int


def _like(model: Image, device: Device) -> Image:
    """With the VTCM and the HMX that the device turns out to have."""
    grant = device.session.grant()
    hmx = "full" if grant.has_fp16_hmx else "integer" if grant.has_integer_hmx else "none"
    return model.on_lesser_chip(hmx, grant.vtcm_bytes)


def time_cases(specs: Sequence[Spec], cases: Sequence[BenchCase], model: Image, image: Image) -> Iterator[Timing]:
    by_name = {spec.name: spec for spec in specs}
    with closing(Device(image, image.arch.hvx_units, image.arch.vtcm_bytes)) as device:
        model = _like(model, device)
        for case in cases:
            problem = case.make(np.random.default_rng(0))
            call = bind(by_name[case.op], problem.tensors, problem.keywords)
            if error := judge(call.returned(device.run(call)[0]), problem).error:
                raise BuildError(f"{case.op}, {case.name}: the device's result is wrong, so it is not timed: {error}")
            cycles, microseconds = zip(*(device.time_again() for _ in range(RUNS)), strict=True)
            modelled = measure(specs, case, model, None).ours["cycles"]
            yield Timing(case.op, case.name, median_low(cycles), median_low(microseconds), modelled)


def measured_table(timings: Sequence[Timing]) -> str:
    ratios = [t.measured_cycles / t.modelled_cycles for t in timings]
    rows = [
        (
            t.op,
            t.case,
            f"{t.measured_microseconds:,}",
            f"{t.measured_cycles:,}",
            f"{t.modelled_cycles:,}",
            f"{ratio:.2f}",
        )
        for t, ratio in zip(timings, ratios, strict=True)
    ]
    header = ("op", "case", "measured us", "measured cycles", "modelled cycles", "ratio")
    return table(
        header, [*rows, ("", "geometric mean", "", "", "", f"{geometric_mean(ratios):.2f}")], right=range(2, 6)
    )
