"""Works out what an op would do for given sizes, without running it."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass

from kernelgen.errors import KernelError, UsageError, unknown
from kernelgen.ir.sizes import evaluate
from kernelgen.plan.job import bindings
from kernelgen.plan.sizing import plan_sizes
from kernelgen.plan.tiles import Choice, check_requirements, choose
from kernelgen.spec.model import Spec, Tensor
from kernelgen.spec.options import as_tuned
from kernelgen.target.arch import Arch
from kernelgen.target.dtypes import DTYPES, DType, find_dtype

Setting = int | float | str  # A symbol's or a scalar's value, or a tensor's dtype or `none`.


@dataclass(frozen=True)
class Arguments:
    values: dict[str, int]  # Of all that the spec's expressions may name.
    tensors: dict[str, tuple[DType, tuple[int, ...]]]


@dataclass(frozen=True)
class Explanation:
    settings: Mapping[str, Setting]
    symbols: dict[str, int]
    tensors: dict[str, tuple[DType, tuple[int, ...]]]
    choice: Choice
    variant: tuple[str, ...]
    products: int

    @property
    def least_ddr_bytes(self) -> int:
        return sum(dtype.row_bytes(shape[-1]) * math.prod(shape[:-1]) for dtype, shape in self.tensors.values())


def resolve(spec: Spec, settings: Mapping[str, Setting], arch: Arch) -> Arguments:
    """What is not set comes from the spec's example."""
    known = [*spec.symbols, *(scalar.name for scalar in spec.scalars), *(tensor.name for tensor in spec.tensors)]
    for name in settings:
        if name not in known:
            raise UsageError(
                f"{spec.name}: {unknown('symbol', name, set(known) - (set(spec.symbols) - set(spec.own_symbols)))}"
            )
    usual = {axis.text for axis in spec.inputs[0].shape[-2:]}
    values = {name: _count(name, settings.get(name, 512 if name in usual else 1)) for name in spec.symbols}
    for scalar in (scalar for scalar in spec.scalars if scalar.type == "i32"):
        values |= {f"{scalar.name}.{choice}": i for i, choice in enumerate(scalar.choices)}
        value = settings.get(scalar.name, int(spec.samples.get(scalar.name, (scalar.usual,))[0]))
        values[scalar.name] = scalar.choices.index(value) if value in scalar.choices else _count(scalar.name, value, -1)
    for name, expr in spec.example:
        values[name] = values[name] if name in settings else evaluate(expr, values)
    for name, axis in bindings(spec).items():
        values[name] = values[name] if _dtype(spec, axis.tensor, settings) else 0
    values |= {"npu.workers": arch.hvx_units, "npu.vtcm": arch.vtcm_bytes}
    values |= {"npu.hmx": 1, "npu.integer_hmx": 1, "npu.keeps_to_fp16": 0, "npu.hmx_reloads": 1}
    values |= {"npu.devices": 1, "npu.step": 0}
    values |= {f"dtype.{name}": dtype.number for name, dtype in DTYPES.items()}
    tensors = {}
    for tensor in spec.tensors:
        dtype, shape = _dtype(spec, tensor, settings), tuple(evaluate(axis.expr, values) for axis in tensor.shape)
        if min(shape) < 0:
            raise KernelError(f"{spec.name}: {tensor.name} would have the shape {list(shape[-tensor.declared_rank :])}")
        values |= _attributes(tensor, dtype, *shape[-2:])
        if dtype:
            tensors[tensor.name] = (dtype, shape)
    return Arguments(values | {"npu.sources": len(spec.inputs), "npu.results": len(spec.returned)}, tensors)


def explain(spec: Spec, settings: Mapping[str, Setting], arch: Arch, vtcm: int) -> Explanation:
    given = resolve(spec, settings, arch)
    if not any(math.prod(given.tensors[tensor.name][1]) for tensor in spec.returned):
        raise UsageError(f"{spec.name}: the result is empty, so there is nothing to do")
    symbols = {name: given.values[name] for name in spec.symbols if name in spec.own_symbols or name in settings}
    signs = {s.name: _sign(s.name, settings.get(s.name, s.usual)) for s in spec.scalars if s.type == "f32"}
    variant = tuple(name for name, holds in spec.variants.conditions if evaluate(holds, given.values | signs))
    sizing, values = (
        plan_sizes(as_tuned(spec, arch.name)),
        given.values | {"npu.vtcm": min(vtcm, spec.vtcm_budget or vtcm)},
    )
    check_requirements(spec.name, sizing, values)
    choice = choose(spec.name, sizing.tiling, values)
    return Explanation(settings, symbols, given.tensors, choice, variant, evaluate(spec.products, given.values))


def _sign(name: str, value: Setting) -> int:
    try:
        return (float(value) > 0) - (float(value) < 0)
    except ValueError:
        raise UsageError(f'{name} must be a number, not "{value}"') from None


def _count(name: str, value: Setting, sign: int = 1) -> int:
    if not re.fullmatch(r"-?[0-9]{1,9}" if sign < 0 else r"[0-9]{1,9}", str(value)):
        raise UsageError(f'{name} must be a whole number, not "{value}"')
    return int(value)


def _dtype(spec: Spec, tensor: Tensor, settings: Mapping[str, Setting]) -> DType | None:
    text = str(settings.get(tensor.name) or settings.get(tensor.same_dtype_as or "") or tensor.dtypes[0].name)
    if tensor.optional and (tensor.output or text.lower() == "none"):
        return None
    if find_dtype(text, tensor.dtypes) not in tensor.dtypes:
        raise UsageError(f"{spec.name}: {tensor.name}: {unknown('dtype', text, (d.name for d in tensor.dtypes))}")
    return find_dtype(text, tensor.dtypes)


def _attributes(tensor: Tensor, dtype: DType | None, rows: int, row: int) -> dict[str, int]:
    attributes = {
        "present": int(dtype is not None),
        "contiguous": int(dtype is not None),
        "unit_stride": int(dtype is not None),
        "tiled": int(tensor.weights and dtype is not None and dtype.is_repacked(rows, row)),
        "type": dtype.number if dtype else 0,
        "row_bytes": dtype.row_bytes(row) if dtype else 0,
        "element_bytes": dtype.block_bytes if dtype else 0,
        "staged_bits": dtype.staged_bits if dtype else 0,
        "grain": dtype.grain if dtype else 1,
    }
    return {f"{tensor.name}.{name}": value for name, value in attributes.items()}
