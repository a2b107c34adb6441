"""The functions of a formula, one row each."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from kernelgen.ir.expression import parse


@dataclass(frozen=True)
class Function:
    """A row without a routine is always rewritten. An integer argument becomes f32, unless the row has `i32`, or is
    `rewritten_for_integers`, and all its arguments are integers."""

    arity: int
    evaluate: Callable[..., object]  # In float64. A reduction's is along the last axis.
    f32: str | None = None  # The vector routine for each type.
    i32: str | None = None
    rewritten_for_integers: bool = False
    in_pairs: str | None = None  # A routine for two vectors, in place, that takes hardly longer.
    truths: int = 0  # So many of its first arguments are truths.
    gives_truth: bool = False
    looks_up: bool = False  # It gives the word at an offset among an op's tables.
    reduces: bool = False
    selects: bool = False  # It gives an argument or its negative, so it commutes with rounding.
    approximates: bool = False  # Nobody counts on its last bit.
    cost: int = 0  # In exponentials, roughly.
    public: bool = True  # Else only a rewrite makes it.


def _elementary(evaluate: Callable[..., object], routine: str, cost: int, public: bool = True) -> Function:
    return Function(1, evaluate, routine, approximates=True, cost=cost, public=public)


def _comparison(evaluate: Callable[..., object], f32: str | None = None, i32: str | None = None) -> Function:
    return Function(2, evaluate, f32, i32, rewritten_for_integers=True, gives_truth=True)


def _logical(arity: int, evaluate: Callable[..., object], routine: str) -> Function:
    return Function(arity, evaluate, routine, truths=arity, gives_truth=True)


# These stand for a formula in x. Minus infinity gives what it does in ggml.
ABBREVIATIONS = {
    "relu": "where(x > 0, x, 0)",
    "silu": "x * sigmoid(x)",
    "gelu": "max(x, -20) * sigmoid(x * (1.5957691216057308 + 1.5957691216057308 * 0.044715 * x**2))",
    "gelu_erf": "0.5 * x * where(x > -6, 1 + erf(0.7071067811865476 * x), 0)",  # Below, the bracket is only error.
    "softplus": "max(x, 0) + log1p_of_fraction(exp(-abs(x)))",
}

# The same to 11 bits, for a product that has no more. The argument counts doublings, times 2^23.
_UNIT = 2**23 / math.log(2)
ROUGH = {
    "rough_silu": f"gated(x, rough_logistic(rough_product(x, {_UNIT})))",
    "rough_gelu": "max(x, -20) * rough_logistic("
    f"x * ({1.5957691216057308 * _UNIT} + {0.07135481627260025 * _UNIT} * x**2))",
}

_ALONG = {"axis": -1, "keepdims": True}

FUNCTIONS = {
    "+": Function(2, np.add, "ieee_add", "i32_add"),
    "-": Function(2, np.subtract, "ieee_sub", "i32_sub"),
    "*": Function(2, np.multiply, "ieee_mul", "i32_mul"),
    "/": Function(2, np.divide, "ieee_divide", cost=2),
    "//": Function(2, lambda a, b: np.where(b, np.floor_divide(a, b), 0), i32="i32_quotient", cost=3),
    "%": Function(2, lambda a, b: np.where(b, np.mod(a, b), a), i32="i32_remainder", cost=3),
    "**": Function(2, np.power, "f32_power", rewritten_for_integers=True, approximates=True, cost=2),
    "negate": Function(1, np.negative, "f32_neg", "i32_neg", selects=True),
    "abs": Function(1, np.abs, "f32_abs", "i32_abs", selects=True),
    "min": Function(2, np.minimum, "f32_minimum", "i32_min", selects=True),
    "max": Function(2, np.maximum, "f32_maximum", "i32_max", selects=True),
    "clamp": Function(3, lambda x, low, high: np.minimum(np.maximum(x, low), high), rewritten_for_integers=True),
    "floor": Function(1, np.floor, "f32_floor", rewritten_for_integers=True),
    "round": Function(1, np.rint, "f32_round", rewritten_for_integers=True),
    "where": Function(3, np.where, "Q6_V_vmux_QVV", "Q6_V_vmux_QVV", truths=1, selects=True),
    ">": _comparison(np.greater, "f32_greater", "i32_greater"),
    ">=": _comparison(np.greater_equal, "f32_at_least", "i32_at_least"),
    "==": _comparison(np.equal, "f32_equal", "i32_equal"),
    "<": _comparison(np.less),
    "<=": _comparison(np.less_equal),
    "!=": _comparison(np.not_equal),
    "and": _logical(2, np.logical_and, "Q6_Q_and_QQ"),
    "or": _logical(2, np.logical_or, "Q6_Q_or_QQ"),
    "not": _logical(1, np.logical_not, "Q6_Q_not_Q"),
    "sqrt": _elementary(np.sqrt, "f32_sqrt", 1),
    "exp": _elementary(np.exp, "f32_exp", 1),
    "sigmoid": _elementary(lambda x: np.exp(-np.logaddexp(0, -x)), "f32_sigmoid", 1),
    "log": _elementary(np.log, "f32_log", 2),
    "tanh": _elementary(np.tanh, "f32_tanh", 2),
    "sin": _elementary(np.sin, "f32_sin", 2),
    "cos": _elementary(np.cos, "f32_cos", 2),
    "erf": _elementary(np.vectorize(math.erf, otypes=[np.float64]), "f32_erf", 3),
    "sum": Function(1, partial(np.sum, **_ALONG), "ieee_add", "i32_add", reduces=True),
    "mean": Function(1, lambda x: x.sum(**_ALONG) / x.shape[-1], rewritten_for_integers=True, reduces=True),
    "amax": Function(1, partial(np.max, initial=-np.inf, **_ALONG), "raise_to", "i32_max", reduces=True, selects=True),
    "amin": Function(1, partial(np.min, initial=np.inf, **_ALONG), "lower_to", "i32_min", reduces=True, selects=True),
    "rsqrt": _elementary(lambda x: x**-0.5, "f32_rsqrt", 1, public=False),
    "exp_of_negative": _elementary(np.exp, "f32_exp_of_negative", 1, public=False),
    "log1p_of_fraction": _elementary(np.log1p, "f32_log1p_of_fraction", 1, public=False),
    "rounded_product": Function(2, lambda a, b: np.rint(a * b), i32="i32_rounded_product", public=False),
    "greatest_size": Function(1, partial(np.max, initial=-np.inf, **_ALONG), "i32_max", reduces=True, public=False),
    "rough_product": Function(2, np.multiply, "rough_product", approximates=True, public=False),
    "gated": Function(2, np.multiply, "gated", approximates=True, public=False),
    "rough_logistic": Function(
        1,
        lambda x: 1 / (1 + 2 ** (-x / 2**23)),
        "rough_logistic",
        in_pairs="rough_logistic_of_two",
        approximates=True,
        public=False,
    ),
    "madd": Function(3, lambda a, b, c: a * b + c, "ieee_madd", public=False),  # The product stays in qfloat.
    "floored": Function(2, np.maximum, "f32_floored", public=False),  # `max` with a constant.
    "shift": Function(2, lambda x, bits: x // 2**bits, i32="i32_shifted", public=False),
    "mask": Function(2, lambda x, ones: x % (ones + 1), i32="i32_masked", public=False),
    "word_at": Function(1, np.positive, "look_up", "look_up", looks_up=True, public=False),
    "is_true": Function(1, lambda x: x != 0, "f32_is_true", "i32_is_true", gives_truth=True, public=False),
    "from_truth": Function(1, np.positive, "f32_from_truth", "i32_from_truth", truths=1, public=False),
    "convert": Function(1, np.trunc, "f32_from_i32", "i32_from_f32", public=False),
}

ARITIES = {name: function.arity for name, function in FUNCTIONS.items() if function.public} | dict.fromkeys(
    ABBREVIATIONS, 1
)
EXPANSIONS = {
    name: parse(text, {name: row.arity for name, row in FUNCTIONS.items()}, ["x"])
    for name, text in (ABBREVIATIONS | ROUGH).items()
}
REDUCTIONS = tuple(name for name, function in FUNCTIONS.items() if function.reduces)
