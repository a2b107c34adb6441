"""A formula in float64, which is the reference for a user's op."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from kernelgen.dtypes import Array
from kernelgen.spec.expression import Expr, Name, Number

erf = np.vectorize(math.erf, otypes=[np.float64])


def sigmoid(x: Array) -> Array:
    result: Array = np.exp(-np.logaddexp(0, -x))
    return result


_FUNCTIONS: dict[str, Callable[..., object]] = {
    "+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "**": np.power, "negate": np.negative,
    "<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal, "==": np.equal, "!=": np.not_equal,
    "and": np.logical_and, "or": np.logical_or, "not": np.logical_not, "where": np.where,
    "min": np.minimum, "max": np.maximum, "clamp": lambda x, low, high: np.minimum(np.maximum(x, low), high),
    "abs": np.abs, "sqrt": np.sqrt, "exp": np.exp, "log": np.log, "tanh": np.tanh, "sigmoid": sigmoid, "erf": erf,
    "sin": np.sin, "cos": np.cos, "floor": np.floor, "//": np.floor_divide, "%": np.mod,
}  # fmt: skip
_REDUCTIONS: dict[str, Callable[..., object]] = {
    "sum": np.sum,
    "mean": lambda x, **along: np.sum(x, **along) / np.float64(x.shape[-1]),
    "amax": partial(np.max, initial=-np.inf),
    "amin": partial(np.min, initial=np.inf),
}


def apply(function: str, args: Sequence[Array]) -> Array:
    with np.errstate(all="ignore"):
        if function in _REDUCTIONS:
            return np.asarray(_REDUCTIONS[function](args[0], axis=-1, keepdims=True), np.float64)
        return np.asarray(_FUNCTIONS[function](*args), np.float64)


def evaluate_formula(
    definitions: Sequence[tuple[str, Expr]],
    given: Mapping[str, Array],
    shape: tuple[int, ...],
    operate: Callable[[str, Sequence[Array]], Array] = apply,
) -> Array:
    values = dict(given)

    def evaluate(expr: Expr) -> Array:
        if isinstance(expr, Number):
            return np.array(expr.value, np.float64)
        if isinstance(expr, Name):
            return values[expr.id]
        args = [evaluate(arg) for arg in expr.args]
        return operate(expr.function, [np.broadcast_to(args[0], shape)] if expr.function in _REDUCTIONS else args)

    for name, expr in definitions:
        values[name] = evaluate(expr)
    out = values["out"]
    return np.broadcast_to(
        out, (*shape[:-1], 1) if out.shape[-1:] == (1,) and not shape[-1] else shape
    )  # Empty rows have sums.
