"""The benchmark's cases: each distinct shape in the models' layers, once."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from kernelgen.bench.models import MODELS, Model
from kernelgen.verify.attention import Shape
from kernelgen.verify.case import Problem

PREFILL = 512
TILE_PRODUCTS = 32**3


@dataclass(frozen=True)
class BenchCase:
    op: str
    name: str
    group: str
    make: Callable[[np.random.Generator], Problem] = field(compare=False, repr=False)
    products: int = 0  # That no schedule can avoid, where there are enough for HMX.
    ddr_bytes: int | None = None  # If less than all of every tensor is needed.


def attention(model: Model, rows: int, keys: int) -> BenchCase:
    size = model.head_size
    shape = Shape(rows, keys, model.heads, model.kv_heads, size, size, sinks=model.sinks, spread=1)
    name = f"{model.heads}/{model.kv_heads} heads of {size}, {rows} x {keys}"
    products = model.heads * (rows * keys - rows * (rows - 1) // 2) * 2 * size
    group = "attention, prefill" if rows > 1 else "attention, decode" if keys > PREFILL else "attention, short decode"
    return BenchCase("flash_attn_ext", name, group, shape, products * (rows > 1))


def _of_model(model: Model) -> Iterator[BenchCase]:
    for rows, keys in ((PREFILL, PREFILL), (PREFILL, 4096), (1, PREFILL), (1, 4096), (1, 32768)):
        yield attention(model, rows, keys)


def all_cases() -> list[BenchCase]:
    cases = list(dict.fromkeys(case for model in MODELS for case in _of_model(model)))
    groups = list(dict.fromkeys(case.group for case in cases))
    return sorted(cases, key=lambda case: groups.index(case.group))
