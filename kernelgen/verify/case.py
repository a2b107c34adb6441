"""A case: arguments for an op, and the result that is wanted."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import gguf
import numpy as np

from kernelgen.dtypes import DTYPES, Array
from kernelgen.run.tensors import Quantized, Value


@dataclass(frozen=True)
class Problem:
    tensors: tuple[Value | None, ...]
    keywords: Mapping[str, Any]
    want: Array
    bound: float


@dataclass(frozen=True)
class Case:
    name: str
    make: Callable[[np.random.Generator], Problem] = field(repr=False)
    quick: bool = False  # `build` runs these.
    threads: int | None = None
    vtcm: int | None = None


def stored(values: Array, dtype: str) -> Value:
    numpy = DTYPES[dtype].numpy
    if numpy:
        return values.astype(numpy)
    return Quantized(gguf.quants.quantize(values.astype(np.float32), gguf.GGMLQuantizationType[dtype.upper()]), dtype)


def exact(value: Value) -> Array:
    """What a stored tensor holds, in float64."""
    if isinstance(value, Quantized):
        data = np.ascontiguousarray(value.data)
        return gguf.quants.dequantize(data, gguf.GGMLQuantizationType[value.dtype.upper()]).astype(np.float64)
    return value.astype(np.float64)


def nmse(got: Array, want: Array) -> float:
    """Infinite if a result is not finite where the reference is, or not the reference's where that is not."""
    got, want = got.astype(np.float64).reshape(-1), want.reshape(-1)
    finite = np.isfinite(want)
    if got.size != want.size or not np.isfinite(got[finite]).all():
        return np.inf
    if not np.array_equal(got[~finite], want[~finite], equal_nan=True):
        return np.inf
    error, energy = np.sum((got[finite] - want[finite]) ** 2), np.sum(want[finite] ** 2)
    return float(error / energy) if energy else np.inf if error else 0.0
