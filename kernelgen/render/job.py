"""Prints what every op has: how its C binds and checks arguments, chooses tiles and lays out VTCM."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from kernelgen.ir.expression import Call, Number, names_in
from kernelgen.ir.sizes import TENSOR_ATTRIBUTES, evaluate
from kernelgen.plan.job import Match, Plan
from kernelgen.plan.sizing import shrunk
from kernelgen.render.c import c_name, c_string
from kernelgen.render.sizes import SizePrinter
from kernelgen.spec.model import Buffer, Route, Scalar, Tensor
from kernelgen.target.dtypes import DTYPES

_MACHINE = {
    "npu.workers": "job->op->pool->size",
    "npu.hmx": "hmx_is_usable(job->op)",
    "npu.integer_hmx": "integer_hmx_is_usable(job->op)",
    "npu.keeps_to_fp16": "job->op->hmx->keeps_to_fp16",
    "npu.hmx_reloads": "job->op->hmx->reloads_results",
    "npu.devices": "job->op->group.count",
    "npu.vtcm": "job->op->vtcm_bytes",
    "npu.step": "job->op->step",
    "npu.results": "count_results(job->op)",
    "npu.sources": "count_sources(job->op)",
}
_CHECKS = {Match.EQUALS: "check_axis", Match.STRETCHES: "check_stretches", Match.REPEATS: "check_repeats"}


@dataclass(frozen=True)
class TensorText:
    name: str
    label: str
    slot: str
    types: str
    rules: str


@dataclass(frozen=True)
class ScalarText:
    name: str
    c_type: str
    value: str


@dataclass(frozen=True)
class Requirement:
    broken: str
    message: str


@dataclass(frozen=True)
class BufferText:
    name: str
    label: str
    bytes: str
    alignment: int
    shared: bool
    double: bool


@dataclass(frozen=True)
class Step:
    condition: str
    tile: str
    smaller: str


@dataclass(frozen=True)
class PathText:
    constant: str
    chooser: str
    when: str
    cost: str
    tiles: tuple[tuple[str, str], ...]
    steps: tuple[Step, ...]
    coarse: str | None
    buffers: tuple[BufferText, ...]


@dataclass(frozen=True)
class JobText:
    """Templates know it as `plan`."""

    name: str
    label: str
    tensors: tuple[TensorText, ...]
    scalars: tuple[ScalarText, ...]
    fields: tuple[tuple[str, ...], ...]
    symbols: tuple[tuple[str, str], ...]
    agreements: tuple[str, ...]
    requirements: tuple[Requirement, ...]
    sizes: tuple[tuple[str, str], ...]
    derived: tuple[tuple[str, str], ...]
    buffers: tuple[BufferText, ...]
    buffer_names: tuple[str, ...]
    shared_names: tuple[str, ...]
    slice_alignment: int
    paths: tuple[PathText, ...]
    variants: tuple[dict[str, object], ...]


def size_printer(plan: Plan) -> SizePrinter:
    spec, tiling = plan.spec, plan.sizing.tiling
    names = {name: f"job->{c_name(name)}" for name in plan.sizing.known} | _MACHINE
    names |= {name: f"{evaluate(expr, {})} /* {name} */" for name, expr in tiling.sizes if name in tiling.knobs}
    names |= {f"dtype.{dtype.name}": dtype.constant for dtype in DTYPES.values()}
    names |= {f"{s.name}.{choice}": f"{i} /* {choice} */" for s in spec.scalars for i, choice in enumerate(s.choices)}
    names |= {f"{t.name}.{a}": f"tensor_{a}(job->{c_name(t.name)})" for t in spec.tensors for a in TENSOR_ATTRIBUTES}
    return SizePrinter(names, plan.sizing.known)


def job_text(plan: Plan) -> JobText:
    spec, tiling, printer = plan.spec, plan.sizing.tiling, size_printer(plan)
    sizes = {name: expr for name, expr in tiling.sizes if name not in tiling.knobs}
    tiles = dict.fromkeys(tile.name for route in tiling.routes for tile in route.tiles)
    return JobText(
        name=spec.name,
        label=c_string(spec.name),
        tensors=tuple(_tensor(tensor) for tensor in spec.tensors),
        scalars=tuple(map(_scalar, spec.scalars)),
        fields=tuple(
            tuple(map(c_name, group)) for group in (spec.symbols, sizes, tiles, dict(tiling.derived)) if group
        ),
        symbols=tuple(_bindings(plan)),
        agreements=tuple(_agreements(plan, replace(printer, known=plan.sizing.given))),
        requirements=tuple(_requirements(plan, printer)),
        sizes=tuple((c_name(name), printer.word(expr)) for name, expr in sizes.items()),
        derived=tuple((c_name(name), printer.word(expr)) for name, expr in tiling.derived),
        buffers=_buffers(tiling.buffers, printer),
        buffer_names=_declarators([buffer for buffer in tiling.all_buffers if not buffer.shared]),
        shared_names=_declarators([buffer for buffer in tiling.all_buffers if buffer.shared]),
        slice_alignment=tiling.alignment,
        paths=tuple(_path(route, printer, alone=len(tiling.routes) == 1) for route in tiling.routes),
        variants=tuple(map(_variant, spec.variants.combinations)),
    )


def _scalar(scalar: Scalar) -> ScalarText:
    word = {
        "out.shape": f"(op->dst[0] ? op->dst[0]->ne[{scalar.param}] : 0)",
        "out.type": "tensor_type(op->dst[0])",
        "nothing": str(scalar.default),
    }.get(scalar.sent_in, f"(uint32_t)op->{scalar.sent_in}[{scalar.param}]")
    if scalar.type == "f32":
        return ScalarText(c_name(scalar.name), "float", f"float_of({word})")
    return ScalarText(c_name(scalar.name), "uint32_t", word)


def _tensor(tensor: Tensor) -> TensorText:
    rules = {"OPTIONAL": tensor.optional, "ANY_STRIDE": tensor.any_stride, "MAY_BE_TILED": tensor.tiled}
    return TensorText(
        name=c_name(tensor.name),
        label=c_string(tensor.name),
        slot=f"{'dst' if tensor.output else 'src'}[{tensor.slot}]",
        types=" | ".join(f"TYPE({dtype.symbol})" for dtype in tensor.dtypes),
        rules=" | ".join(rule for rule, holds in rules.items() if holds) or "REQUIRED",
    )


def _bindings(plan: Plan) -> Iterator[tuple[str, str]]:
    for symbol, axis in plan.bindings.items():
        field = f"job->{c_name(axis.tensor.name)}"
        yield (
            c_name(symbol),
            f"{field} ? {field}->ne[{axis.number}] : 0" if axis.tensor.optional else f"{field}->ne[{axis.number}]",
        )


def _agreements(plan: Plan, printer: SizePrinter) -> Iterator[str]:
    spec = plan.spec
    for tensor in spec.tensors:
        subject = f"{c_string(spec.name)}, {c_string(tensor.name)}, job->{c_name(tensor.name)}"
        if tensor.packed > 1:
            yield f"check_packed({subject}, {tensor.packed})"
        if tensor.tiled and spec.schedule.reads_tiled_weights:
            yield f"check_tiles({subject})"
        if tensor.same_dtype_as:
            yield f"check_same_type({subject}, job->{c_name(tensor.same_dtype_as)})"
        for axis in (axis for axis in plan.checked if axis.tensor is tensor):
            label = c_string(axis.size.text if axis.number < tensor.declared_rank else "a leading axis")
            yield f"{_CHECKS[axis.match]}({subject}, {axis.number}, {label}, {printer.size(axis.size.expr)})"
    if not any(tensor.chained for tensor in spec.inputs):
        yield f"check_unused_source({c_string(spec.name)}, op, {len(spec.inputs)})"


def _requirements(plan: Plan, printer: SizePrinter) -> Iterator[Requirement]:
    op = plan.spec.name
    for s in (scalar for scalar in plan.spec.scalars if scalar.choices):
        yield Requirement(f"{printer.names[s.name]} >= {len(s.choices)}", c_string(f"{op}: {s.name} is out of range"))
    for rule, known in plan.sizing.requirements:
        shown = [name for name in names_in(rule.expr) if "." not in name]
        text = f"{op}: it must hold that {rule.text}".replace("%", "%%")
        text += f" ({', '.join(f'{name} = %d' for name in shown)})" if shown else ""
        message = ", ".join([c_string(text), *(f"(int){printer.names[name]}" for name in shown)])
        yield Requirement(replace(printer, known=known).truth(Call("not", (rule.expr,))), message)


def _buffers(buffers: Sequence[Buffer], printer: SizePrinter) -> tuple[BufferText, ...]:
    return tuple(
        BufferText(c_name(b.name), c_string(b.name), printer.word(b.bytes), b.alignment, b.shared, b.double)
        for b in buffers
    )


def _declarators(buffers: list[Buffer]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(f"*{c_name(buffer.name)}{'[2]' * buffer.double}" for buffer in buffers))


def _path(route: Route, printer: SizePrinter, alone: bool) -> PathText:
    tiles = {tile.name: tile for tile in route.tiles}
    return PathText(
        constant=f"PATH_{route.name.upper()}",
        chooser="choose_tiles" if alone else f"choose_{route.name}_tiles",
        when=printer.truth(route.when),
        cost=printer.word(route.cost),
        tiles=tuple((c_name(tile.name), printer.word(tile.start)) for tile in route.tiles),
        steps=tuple(
            Step(printer.truth(step.condition), c_name(step.tile), printer.word(shrunk(tiles[step.tile])))
            for step in route.shrink
        ),
        coarse=None if route.coarse == Number(0) else printer.truth(route.coarse, 3),
        buffers=_buffers(route.buffers, printer),
    )


def _variant(axes: dict[str, bool]) -> dict[str, object]:
    suffix = "".join(f"_{axis}" for axis, on in axes.items() if on)
    return {**axes, "suffix": suffix, "index": sum(on << bit for bit, on in enumerate(axes.values()))}
