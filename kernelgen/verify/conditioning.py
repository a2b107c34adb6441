"""Where a formula's own conditioning leaves its f32 result open: at a cancellation, a pole, a step or an overflow."""

from collections.abc import Callable, Sequence

import numpy as np

from kernelgen.dtypes import Array
from kernelgen.references.formula import apply
from kernelgen.spec.expression import COMPARISONS

RUNS, ROUNDING, MARGIN = 8, 2.0**-22, 4
SETTLED = 1e-5  # An element that moves by less than this share of itself is held to the bound as it is.
LOST_PHASE = 2.0**14  # Beyond this a rounded angle may be anywhere, which a few runs would not always show.
_EXACT = (*COMPARISONS, "and", "or", "not", "where", "min", "max", "clamp", "abs", "negate", "floor", "amax", "amin")

Operate = Callable[[str, Sequence[Array]], Array]


def _with_rounding(rng: np.random.Generator) -> Operate:
    inexact: list[Array] = []

    def operate(function: str, args: Sequence[Array]) -> Array:
        result, from_inexact = apply(function, args), any(arg is known for arg in args for known in inexact)
        if function in ("sin", "cos") and from_inexact:
            result = np.where(np.abs(args[0]) > LOST_PHASE, np.nan, result)
        if function not in _EXACT:
            result = rounded(function, args, result)
        if from_inexact or function not in _EXACT:
            inexact.append(result)
        return result

    def rounded(function: str, args: Sequence[Array], result: Array) -> Array:
        size = apply(function, [np.abs(args[0])]) if function in ("sum", "mean") else np.abs(result)
        share = rng.choice([-1, 1], result.shape) * rng.uniform(0.7, 1.3, result.shape)
        noise = ROUNDING * share * np.where(np.isfinite(size), size, 0)
        if function == "**":
            noise *= 1 + np.nan_to_num(np.abs(np.log(size)), posinf=0)
        result = np.where(noise, result + noise, result)
        result = np.where(np.abs(result) < 2.0**-125, share * 0, result)  # A qfloat zero does not keep its sign.
        return np.where(np.abs(result) > 2.0**126, result * np.inf, result)

    return operate


def leeway(evaluate: Callable[[Operate], Array], want: Array, rng: np.random.Generator) -> Array:
    """How far each element may lie from `want`, from runs in which every operation is rounded at random."""
    with np.errstate(all="ignore"):
        runs = np.array([evaluate(_with_rounding(rng)) for _ in range(RUNS)])
        same = (runs == want) | (np.isnan(runs) & np.isnan(want))
        moved = np.where(same, 0, np.nan_to_num(np.abs(runs - want), nan=np.inf, posinf=np.inf)).max(axis=0)
        return np.where(MARGIN * moved < SETTLED * np.abs(want), 0, MARGIN * moved)
