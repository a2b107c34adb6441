"""Works out what an op would do for given sizes, without running it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from kernelgen.abi import pinned_abi
from kernelgen.arch import Arch
from kernelgen.dtypes import DTYPES, DType, find_dtype
from kernelgen.errors import UsageError, unknown
from kernelgen.plan.tiles import Choice, choose
from kernelgen.spec.integers import evaluate
from kernelgen.spec.model import Spec, Tensor


@dataclass(frozen=True)
class Explanation:
    symbols: dict[str, int]
    tensors: dict[str, tuple[DType, tuple[int, ...]]]
    choice: Choice

    @property
    def least_ddr_bytes(self) -> int:
        return sum(dtype.row_bytes(shape[-1]) * math.prod(shape[:-1]) for dtype, shape in self.tensors.values())


def explain(spec: Spec, settings: Mapping[str, str], arch: Arch, vtcm: int) -> Explanation:
    """A setting gives a symbol's or a scalar's value, or a tensor's dtype or `none`."""
    known = [*spec.symbols, *(scalar.name for scalar in spec.scalars), *(tensor.name for tensor in spec.tensors)]
    for name in settings:
        if name not in known:
            raise UsageError(f"{spec.name}: {unknown('symbol', name, known)}")
    usual = {axis.text for axis in spec.inputs[0].shape[-2:]}
    symbols = {name: _count(name, settings.get(name, "512" if name in usual else "1")) for name in spec.symbols}
    for name, expr in spec.example:
        symbols[name] = symbols[name] if name in settings else evaluate(expr, symbols)

    values = symbols | {"npu.workers": arch.hvx_units, "npu.hmx": 1, "npu.vtcm": vtcm, "npu.sources": len(spec.inputs)}
    values |= {f"dtype.{name}": pinned_abi()[dtype.constant] for name, dtype in DTYPES.items()}
    for scalar in (scalar for scalar in spec.scalars if scalar.type == "i32"):
        values |= {f"{scalar.name}.{choice}": i for i, choice in enumerate(scalar.choices)}
        text = settings.get(scalar.name, str(scalar.default or 0))
        values[scalar.name] = scalar.choices.index(text) if text in scalar.choices else _count(scalar.name, text)

    tensors = {}
    for tensor in spec.tensors:
        dtype = _dtype(tensor, settings)
        shape = tuple(evaluate(axis.expr, values) for axis in tensor.shape)
        values |= _attributes(tensor, dtype, shape[-1])
        if dtype:
            tensors[tensor.name] = (dtype, shape)
    if not math.prod(tensors[spec.output.name][1]):
        raise UsageError(f"{spec.name}: the result is empty, so there is nothing to do")
    return Explanation(symbols, tensors, choose(spec, values))


def _count(name: str, text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 10):
        raise UsageError(f'{name} must be a whole number, not "{text}"')
    return int(text)


def _dtype(tensor: Tensor, settings: Mapping[str, str]) -> DType | None:
    text = settings.get(tensor.name) or settings.get(tensor.same_dtype_as or "") or tensor.dtypes[0].name
    if tensor.optional and text.lower() == "none":
        return None
    if find_dtype(text) not in tensor.dtypes:
        raise UsageError(f"{tensor.name}: {unknown('dtype', text, (dtype.name for dtype in tensor.dtypes))}")
    return find_dtype(text)


def _attributes(tensor: Tensor, dtype: DType | None, row: int) -> dict[str, int]:
    attributes = {
        "present": int(dtype is not None),
        "contiguous": int(dtype is not None),
        "tiled": int(tensor.weights and dtype is not None),
        "type": pinned_abi()[dtype.constant] if dtype else 0,
        "row_bytes": dtype.row_bytes(row) if dtype else 0,
        "element_bytes": dtype.block_bytes if dtype else 0,
    }
    return {f"{tensor.name}.{name}": value for name, value in attributes.items()}
