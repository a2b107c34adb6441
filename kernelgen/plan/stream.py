"""The plan of an op that streams panels: its operands, and the passes of its formula."""

from collections.abc import Mapping
from dataclasses import dataclass

from kernelgen.errors import SpecError
from kernelgen.plan.c import c_float, c_integer, c_name
from kernelgen.plan.graph import Graph, Level, needed_by
from kernelgen.plan.passes import Pass, plan_passes
from kernelgen.spec.expression import Name, Number
from kernelgen.spec.integers import evaluate
from kernelgen.spec.model import RANK, Spec, Tensor
from kernelgen.spec.tiling import UNROLLING

MAX_PASSES = 8


@dataclass(frozen=True)
class OperandPlan:
    name: str
    value: str
    settings: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class StreamPlan:
    operands: tuple[OperandPlan, ...]
    out: OperandPlan
    domain: str  # The tensor whose shape is gone over.
    chained_from: int | None
    passes: tuple[Pass, ...]
    row_values: int
    reduces_to_column: bool
    keeps_axes: bool


def _axis_of(spec: Spec, symbol: str) -> int:
    return RANK - 1 - [axis.text for axis in spec.output.shape].index(symbol)


def _is_uniform(tensor: Tensor) -> bool:
    return bool(tensor.along) or all(axis.expr == Number(1) for axis in tensor.shape[-2:])


def _operand(spec: Spec, tensor: Tensor) -> OperandPlan:
    value = f"operand_of(job->{c_name(tensor.name)}, {c_float(tensor.absent)})"
    if tensor.along and _axis_of(spec, tensor.along):
        value = f"laid_along({value}, {_axis_of(spec, tensor.along)})"
    settings = {"indices": tensor.rows and f"job->{c_name(tensor.rows)}", "skips": tensor.skips and "true"}
    settings["resident"] = (
        tensor.rows and any(b.name == f"all_of_{tensor.name}" for b in spec.buffers) and f"job->all_of_{tensor.name}"
    )
    settings["uniform"] = (
        _level(spec, tensor) == Level.PANEL and tensor is not spec.output and bool(spec.formula) and "true"
    )
    return OperandPlan(tensor.name, value, tuple((key, text) for key, text in settings.items() if text))


def _level(spec: Spec, tensor: Tensor) -> Level:
    uniform = _axis_of(spec, tensor.along) > 1 if tensor.along else _is_uniform(tensor)
    return Level.PANEL if uniform else Level.ELEMENT


def _operands(spec: Spec, names: Mapping[str, str]) -> list[OperandPlan]:
    operands = [_operand(spec, tensor) for tensor in spec.operands]
    for view in spec.views:
        owner = (
            "".join(f"job->{c_name(name)} ? job->{c_name(name)} : " for name in view.of[:-1])
            + f"job->{c_name(view.of[-1])}"
        )
        operands.append(
            OperandPlan(view.name, f"columns_of({owner}, {c_integer(view.first_column, names)}, job->out->ne[0])")
        )
    return operands


def scalar_leaves(spec: Spec) -> dict[str, tuple[Level, str]]:
    casts = {"f32": "", "i32": "(float)(int32_t)"}
    return {s.name: (Level.PANEL, f"splat_f32({casts[s.type]}job->{c_name(s.name)})") for s in spec.scalars}


def _leaves(spec: Spec, operands: list[OperandPlan], domain: str) -> dict[str, tuple[Level, str]]:
    leaves = {
        name: (Level.PANEL, f"splat_f32((float)job->{c_name(name)})")
        for name in (*spec.symbols, *dict(spec.sizes))
        if name not in spec.knobs
    }
    leaves |= scalar_leaves(spec)
    levels = {tensor.name: _level(spec, tensor) for tensor in spec.inputs}
    for i, operand in enumerate(operands):
        level = levels.get(operand.name, Level.ELEMENT)
        leaves[operand.name] = (level, f"hvx_load(p->in[{i}])" if level == Level.PANEL else f"load_at(in_{i}, i)")
    places = [
        (Level.ELEMENT, "Q6_Vsf_equals_Vw(words_from(p->at.column + i * F32_LANES))"),
        (Level.ELEMENT, "splat_f32((float)(p->at.row + r))"),
        (Level.PANEL, "splat_f32((float)p->at.i2)"),
        (Level.PANEL, "splat_f32((float)p->at.i3)"),
    ]
    for axis, place in zip(reversed(spec.domain.shape), places, strict=True):
        leaves |= {f"{axis.expr.id}.index": place} if isinstance(axis.expr, Name) else {}
    leaves |= {"out.column": places[0], "out.row": places[1]}
    return leaves | {"row.length": (Level.PANEL, f"splat_f32((float){domain}->ne[0])")}


def plan_stream(spec: Spec, names: Mapping[str, str]) -> StreamPlan:
    operands, domain = _operands(spec, names), f"job->{c_name(spec.domain.name)}"
    keeps_axes = any(tensor.rows for tensor in spec.tensors)
    passes: tuple[Pass, ...] = ()
    row_values = 0
    if spec.formula:
        leaves = _leaves(spec, operands, domain)
        graph = Graph(spec.formula, {name: level for name, (level, _) in leaves.items()}, "row.length")
        if graph.out.stage >= MAX_PASSES:
            raise SpecError(f"{spec.file}: formula.out: reductions may be nested at most {MAX_PASSES - 1} deep")
        if spec.domain is not spec.output and graph.out.level == Level.ELEMENT:
            raise SpecError(f"{spec.file}: formula.out: has a value for each element, but the result has one column")
        unrolling = min(evaluate(dict(spec.sizes)[UNROLLING], {}), 16)
        passes, row_values = plan_passes(graph, {name: code for name, (_, code) in leaves.items()}, unrolling)
        used = {str(node.value) for node in needed_by([graph.out])}
        keeps_axes |= any(name.endswith((".index", ".row", ".column")) for name in used)
        unfetched = ("operand_of(NULL, 0)", (("uniform", "true"),))
        operands = [o if o.name in used else OperandPlan(o.name, *unfetched) for o in operands]
    chained = [spec.inputs.index(tensor) + 1 for tensor in spec.inputs if tensor.chained]
    reduces = spec.domain is not spec.output and bool(spec.formula)
    return StreamPlan(
        tuple(operands),
        _operand(spec, spec.output),
        domain,
        min(chained, default=None),
        passes,
        row_values,
        reduces,
        keeps_axes,
    )
