"""Binds the arguments of `run` to a spec. The library checks the rest, as it must for llama.cpp."""

import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from kernelgen.errors import KernelError, unknown
from kernelgen.ir.sizes import evaluate
from kernelgen.plan.job import bindings
from kernelgen.run.tensors import Operand, Quantized, Value, to_operand
from kernelgen.spec.model import RANK, Scalar, Spec, Tensor
from kernelgen.target.dtypes import DTYPES, Array, DType, find_dtype

MAX_SOURCES = 10


@dataclass(frozen=True)
class Result:
    tensor: Tensor
    dtype: DType
    shape: tuple[int, ...]  # As the caller gets it.

    @property
    def ne(self) -> tuple[int, ...]:
        return (*reversed(self.shape), *(1,) * (RANK - len(self.shape)))

    @property
    def bytes(self) -> int:
        return self.dtype.row_bytes(self.shape[-1]) * math.prod(self.shape[:-1])

    def holding(self, data: Array) -> Value:
        if self.dtype.numpy:
            return data.view(self.dtype.numpy).reshape(self.shape)
        return Quantized(data.reshape(*self.shape[:-1], self.dtype.row_bytes(self.shape[-1])), self.dtype.name)


@dataclass(frozen=True)
class Call:
    spec: Spec
    inputs: dict[str, Operand | None]
    chained: tuple[Operand, ...]
    scalars: dict[str, int]  # As words.
    results: tuple[Result, ...]  # As they were declared.

    def words(self, place: str) -> list[int]:
        by_param = {s.param: self.scalars[s.name] for s in self.spec.scalars if s.sent_in == place}
        return [by_param.get(i, 0) for i in range(max(by_param, default=-1) + 1)]

    @property
    def out(self) -> Result:
        return next(result for result in self.results if result.tensor.slot == 0)

    def returned(self, data: Sequence[Array]) -> Value | tuple[Value, ...]:
        """The results' bytes as the caller gets them: one value, or a tuple of several."""
        values = tuple(result.holding(part) for result, part in zip(self.results, data, strict=True))
        return values if values[1:] else values[0]


def bind(spec: Spec, tensors: Sequence[object], keywords: Mapping[str, object]) -> Call:
    keywords = _spread_lists(spec, {dict(spec.spellings).get(name, name): value for name, value in keywords.items()})
    given, extra = _name_tensors(spec, tensors, keywords)
    inputs = {
        t.name: None
        if given[t.name] is None
        else to_operand(f"{spec.name}: {t.name}", given[t.name], t.any_stride, t.packed, t.dtypes)
        for t in spec.inputs
    }
    scalars = {s.name: _encode(spec, s, keywords.get(s.name, s.default)) for s in spec.scalars}
    wanted = _wanted_types(spec, keywords.get("dtype"))
    for scalar in (s for s in spec.scalars if s.sent_in == "out.type" and s.name in keywords):
        wanted["out"] = next((d.name for d in DTYPES.values() if d.number == scalars[scalar.name]), "that")
    sizes, results = _sizes(spec, inputs, scalars), []
    for tensor in spec.returned:
        dtype, shape = (
            _result_type(spec, tensor, inputs, wanted.get(tensor.name)),
            _result_shape(spec, tensor, sizes, given),
        )
        if shape[-1] % dtype.block_elements:
            raise KernelError(f"{spec.name}: a row of {shape[-1]} elements is not whole blocks of {dtype.name}")
        results.append(Result(tensor, dtype, shape))
    chained = tuple(to_operand(f"{spec.name}: a further tensor", value, True) for value in extra)
    call = Call(spec, inputs, chained, scalars, tuple(results))
    scalars |= {s.name: call.out.dtype.number for s in spec.scalars if s.sent_in == "out.type"}
    return call


def _wanted_types(spec: Spec, written: object) -> dict[str, object]:
    """One dtype is that of `out`. Several come by their names."""
    wanted, names = dict(written) if isinstance(written, Mapping) else {"out": written}, [t.name for t in spec.returned]
    for name in (name for name in wanted if name not in names):
        raise KernelError(f"{spec.name}: dtype: {unknown('result', name, names)}")
    return wanted


def _sizes(spec: Spec, inputs: Mapping[str, Operand | None], scalars: Mapping[str, int]) -> dict[str, int]:
    values = {**scalars, **{f"{name}.present": int(operand is not None) for name, operand in inputs.items()}}
    for symbol, axis in bindings(spec).items():
        values[symbol] = operand.ne[axis.number] if (operand := inputs[axis.tensor.name]) else 0
    return values


def _result_shape(spec: Spec, tensor: Tensor, sizes: Mapping[str, int], given: Mapping[str, object]) -> tuple[int, ...]:
    try:
        shape = [evaluate(axis.expr, sizes) for axis in tensor.shape]
    except KeyError:
        raise KernelError(f"{spec.name}: the shape of {tensor.name} cannot be worked out") from None
    if min(shape) < 0:
        raise KernelError(f"{spec.name}: the result would have the shape {shape}")
    models = [given[name] for name in tensor.like if given[name] is not None][:1] or given.values()
    rank = max(value.ndim for value in models if isinstance(value, np.ndarray | Quantized))
    rank = max(rank - spec.schedule.dropped_axes(tensor), 1)
    while len(shape) > rank and shape[0] == 1:
        del shape[0]
    return tuple(shape)


def _spread_lists(spec: Spec, keywords: Mapping[str, object]) -> dict[str, object]:
    """`sections=[a, b]` stands for `sections0=a, sections1=b`."""
    names, spread = {scalar.name for scalar in spec.scalars}, dict[str, object]()
    for name, value in keywords.items():
        is_list = f"{name}0" in names and isinstance(value, list | tuple | np.ndarray)
        spread |= {f"{name}{i}": item for i, item in enumerate(value)} if is_list else {name: value}  # type: ignore[arg-type,var-annotated]
    return spread


def _name_tensors(
    spec: Spec, tensors: Sequence[object], keywords: Mapping[str, object]
) -> tuple[dict[str, object], Sequence[object]]:
    positional = [tensor.name for tensor in spec.inputs if not tensor.keyword]
    known = [
        *(t.name for t in spec.inputs if t.name not in positional[: len(tensors)]),
        *(scalar.name for scalar in spec.scalars),
        "dtype",
    ]
    if len(tensors) > (MAX_SOURCES if spec.inputs[-1].chained else len(positional)):
        raise KernelError(f"{spec.name} takes the tensors {', '.join(positional)}, but {len(tensors)} were given")
    for keyword in keywords:
        if keyword not in known:
            raise KernelError(f"{spec.name}: {unknown('keyword', keyword, known)}")
    given = {t.name: keywords.get(t.name) for t in spec.inputs} | dict(zip(positional, tensors, strict=False))
    for tensor in spec.inputs:
        if given[tensor.name] is None and not tensor.optional:
            raise KernelError(f"{spec.name}: the tensor {tensor.name} is missing")
    return given, tensors[len(positional) :]


def _encode(spec: Spec, scalar: Scalar, value: object) -> int:
    label = f"{spec.name}: {scalar.name}"
    if value is None:
        raise KernelError(f"{label} is missing, and has no default")
    if scalar.sent_in == "nothing" and value != scalar.default:
        raise KernelError(f"{label} must be {scalar.default}, as in ggml")
    if isinstance(value, np.bool_) or (isinstance(value, float) and scalar.type == "i32" and value.is_integer()):
        value = int(value)
    if scalar.choices and isinstance(value, str):
        if value not in scalar.choices:
            raise KernelError(f"{label}: {unknown('choice', value, scalar.choices)}")
        return scalar.choices.index(value)
    if scalar.type == "f32" and isinstance(value, numbers.Real):
        with np.errstate(over="ignore"):
            return int(np.float32(float(value)).view(np.int32))
    if isinstance(value, numbers.Integral) and -(2**31) <= int(value) < 2**31:
        return int(value)
    raise KernelError(f"{label} must be {'a number' if scalar.type == 'f32' else 'a 32-bit integer'}, not {value!r}")


def _result_type(spec: Spec, result: Tensor, inputs: Mapping[str, Operand | None], wanted: object) -> DType:
    model = inputs.get(result.same_dtype_as or "")
    choices = (model.dtype,) if model else result.dtypes
    usual = [operand.dtype for name in result.like if (operand := inputs[name]) and operand.dtype in choices]
    usual += [
        operand.dtype
        for operand in list(inputs.values())[:1]
        if operand and operand.dtype.is_integer and operand.dtype in choices
    ]
    dtype = [*usual, *choices][0] if wanted is None else find_dtype(wanted)
    if dtype is None or dtype not in choices:
        shown = dtype.name if dtype else getattr(wanted, "__name__", wanted)
        raise KernelError(
            f"{spec.name}: the result's dtype cannot be {shown}, only {' or '.join(d.name for d in choices)}"
        )
    return dtype
