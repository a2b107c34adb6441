"""Runs each op's cases, and compares the results with the references."""

import math
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from kernelgen.errors import KernelError
from kernelgen.ir.expression import names_in
from kernelgen.run.device import Device
from kernelgen.run.link import Image
from kernelgen.run.npu import Npu
from kernelgen.spec.model import Spec
from kernelgen.verify import attention, formulas, fused, listed, matmul
from kernelgen.verify.case import Case
from kernelgen.verify.particulars import particulars_of
from kernelgen.verify.rule import judge

NO_PATH = "no path is open"

# By schedule. An op of any other has the cases that its spec lists.
_CASES: dict[str, Callable[[Spec], Iterable[Case]]] = {
    "map": formulas.cases,
    "rows": formulas.cases,
    "matmul": matmul.cases,
    "attention": attention.cases,
}


@dataclass(frozen=True)
class Result:
    op: str
    case: str
    passed: bool
    nmse: float | None  # Of the worst row. None if there is no finite figure.
    bound: float
    error: str | None
    elements: int  # Of the largest tensor.
    inconclusive: bool = False  # It did not fail, but too much was forgiven for that to mean anything.
    skipped: str | None = None  # What the spec requires, that the case's VTCM or threads, or the chip, do not give.


def cases_of(spec: Spec, quick: bool = False) -> list[Case]:
    usual = listed.cases if spec.cases else _CASES.get(spec.schedule.name, listed.cases)
    source = fused.cases if fused.has_products(spec) else particulars_of(spec).cases or usual
    return [case for case in source(spec) if not quick or (case.quick and not spec.alias_of)]


def _ruled_out(spec: Spec, case: Case, refusal: str) -> str | None:
    limited = {name for name, limit in (("npu.vtcm", case.vtcm), ("npu.workers", case.threads)) if limit}
    rules = (rule.text for rule in spec.requirements if not limited.isdisjoint(names_in(rule.expr)))
    return next((text for text in rules if f"it must hold that {text}" in refusal), None)


def _has_fp16_hmx(image: Image) -> bool:
    with closing(Device(image, 1, image.arch.vtcm_bytes)) as device:
        return bool(device.session.grant().has_fp16_hmx)


def check(npu: Npu, op: str, case: Case, has_fp16_hmx: Callable[[], bool] = lambda: True) -> Result:
    with np.errstate(all="ignore"):
        problem = case.make(np.random.default_rng(zlib.crc32(case.name.encode())))
    elements = max([problem.want.size, *(math.prod(t.shape) for t in problem.tensors if t is not None)])
    try:
        got = npu.run(op, *problem.tensors, **problem.keywords)
    except KernelError as error:
        if rule := _ruled_out(npu.spec_of(op), case, str(error)):
            return Result(op, case.name, True, None, problem.bound, None, elements, skipped=rule)
        if problem.keywords.get("backend") == "hmx" and NO_PATH in str(error) and not has_fp16_hmx():
            return Result(op, case.name, True, None, problem.bound, None, elements, skipped="HMX that this chip lacks")
        return Result(op, case.name, False, None, problem.bound, str(error), elements)
    verdict = judge(got, problem)
    figure = verdict.nmse if np.isfinite(verdict.nmse) else None
    return Result(
        op, case.name, not verdict.error, figure, verdict.bound, verdict.error, elements, verdict.inconclusive
    )


def verify(image: Image, specs: Sequence[Spec], work: Iterable[tuple[Spec, Case]]) -> Iterator[Result]:
    """A real device has one session at a time."""
    has_fp16_hmx = cache(partial(_has_fp16_hmx, image))
    with ExitStack() as stack:
        npus: dict[tuple[int, int], Npu] = {}
        for spec, case in work:
            resources = (case.threads or image.arch.hvx_units, case.vtcm or image.arch.vtcm_bytes)
            if resources not in npus:
                npus[resources] = stack.enter_context(Npu(specs, image, *resources))
            for other in (npu for key, npu in npus.items() if image.remote and key != resources):
                other.close()
            yield check(npus[resources], spec.name, case, has_fp16_hmx)
