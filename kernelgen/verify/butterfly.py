"""The cases for the Walsh-Hadamard transform."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from kernelgen.dtypes import DType
from kernelgen.references.rows import hadamard
from kernelgen.spec.model import Spec
from kernelgen.verify.case import Case, Problem, as_view, exact
from kernelgen.verify.formulas import BOUND

_SHAPES: list[tuple[int, ...]] = [(1, 1, 1, 32), (2, 3, 70, 64), (1, 2, 5, 1024)]


def _problem(shape: tuple[int, ...], dtype: DType, rng: np.random.Generator) -> Problem:
    a = as_view(rng.normal(size=shape).astype(dtype.numpy), rng)
    return Problem((a,), {}, hadamard(exact(a)), BOUND)


def cases(spec: Spec) -> Iterator[Case]:
    for dtype in spec.inputs[0].dtypes:
        for shape in _SHAPES:
            yield Case(f"{dtype.name} {list(shape)}", partial(_problem, shape, dtype), quick=shape == _SHAPES[1])
