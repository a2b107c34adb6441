"""An op's sizes, with their guards against overflow. The C and `plan.tiles` both work from these."""

from dataclasses import dataclass, replace

from kernelgen.ir.bounds import TRUTH, Bounds
from kernelgen.ir.expression import Call, Expr, Name, Number, Written
from kernelgen.ir.guards import COUNT, SIGNED, Known, assuming, guarded, size_bounds
from kernelgen.ir.sizes import TENSOR_ATTRIBUTES
from kernelgen.spec.model import Buffer, Route, Spec, Tile, Tiling
from kernelgen.target.dtypes import DTYPES

_BYTE = Bounds(0, 255)
_MACHINE = dict.fromkeys(("npu.workers", "npu.devices", "npu.sources", "npu.results"), Bounds(1, 16))
_MACHINE |= dict.fromkeys(("npu.hmx", "npu.integer_hmx", "npu.keeps_to_fp16", "npu.hmx_reloads"), TRUTH)
_MACHINE |= {"npu.vtcm": Bounds(0, 1 << 26), "npu.step": _BYTE}
_ATTRIBUTES = dict.fromkeys(TENSOR_ATTRIBUTES, TRUTH) | dict.fromkeys(("type", "element_bytes", "staged_bits"), _BYTE)
_ATTRIBUTES |= {"row_bytes": COUNT, "grain": Bounds(1, 1 << 15)}


@dataclass(frozen=True)
class Sizing:
    given: Known  # Before anything has been checked.
    requirements: tuple[tuple[Written, Known], ...]  # Each with what the earlier ones have shown.
    tiling: Tiling  # A tile's start is a multiple of its own, and not zero.
    known: Known


def rounded(expr: Expr, tile: Tile) -> Expr:
    return Call("round_up", (expr, tile.multiple)) if tile.multiple != Number(1) else expr


def shrunk(tile: Tile) -> Expr:
    if tile.gradual:
        return Call("-", (Name(tile.name), tile.multiple))
    return rounded(Call("ceil_div", (Name(tile.name), Number(2))), tile)


def _given(spec: Spec) -> dict[str, Bounds]:
    known = _MACHINE | dict.fromkeys(spec.symbols, COUNT) | {f"dtype.{name}": _BYTE for name in DTYPES}
    known |= {f"{t.name}.{attribute}": bounds for t in spec.tensors for attribute, bounds in _ATTRIBUTES.items()}
    for scalar in spec.scalars:
        known[scalar.name] = COUNT if scalar.sent_in.startswith("out.") else SIGNED
        known |= {f"{scalar.name}.{choice}": Bounds(i, i) for i, choice in enumerate(scalar.choices)}
    return known


def _named(sizes: tuple[tuple[str, Expr], ...], known: dict[str, Bounds]) -> tuple[tuple[str, Expr], ...]:
    result = {}
    for name, expr in sizes:
        result[name] = guarded(expr, known, SIGNED)
        known[name] = size_bounds(result[name], known)
    return tuple(result.items())


def _tiles(route: Route, known: dict[str, Bounds]) -> tuple[Tile, ...]:
    """A tile's bounds cover every route, and all that it may shrink to."""
    tiles = []
    for written in route.tiles:
        tile = replace(written, multiple=guarded(written.multiple, known, COUNT))
        is_positive = size_bounds(guarded(written.start, known), known).least > 0
        start = written.start if is_positive else Call("max", (written.start, Number(1)))
        if tile.name == "WORKERS" and start != Name("npu.workers"):
            start = Call("min", (start, Name("npu.workers")))
        tiles.append(replace(tile, start=guarded(rounded(start, written), known, COUNT)))
        own = size_bounds(tiles[-1].start, known)
        other = known.get(tile.name, own)
        known[tile.name] = Bounds(min(own.least, other.least, 1), max(own.greatest, other.greatest))
    return tuple(tiles)


def plan_sizes(spec: Spec) -> Sizing:
    given, requirements = _given(spec), []
    known = given | {s.name: Bounds(0, len(s.choices) - 1) for s in spec.scalars if s.choices}
    for axis in (
        spec.output.shape if not (spec.output.any_shape or spec.returned[1:]) else ()
    ):  # If empty, it ends the call before this.
        known = dict(assuming(Call(">", (axis.expr, Number(0))), known)) if isinstance(axis.expr, Name) else known
    for rule in spec.requirements:
        requirements.append((replace(rule, expr=guarded(rule.expr, known)), known))
        known = dict(assuming(requirements[-1][0].expr, known))
    known = dict(known)
    sizes = _named(spec.tiling.sizes, known)
    routes = [replace(route, tiles=_tiles(route, known)) for route in spec.tiling.routes]
    derived = _named(spec.tiling.derived, known)

    def buffers(written: tuple[Buffer, ...]) -> tuple[Buffer, ...]:
        return tuple(replace(buffer, bytes=guarded(buffer.bytes, known, COUNT)) for buffer in written)

    routes = [
        replace(
            route,
            when=guarded(route.when, known),
            cost=guarded(route.cost, known, COUNT),
            buffers=buffers(route.buffers),
            shrink=tuple(replace(step, condition=guarded(step.condition, known)) for step in route.shrink),
            coarse=guarded(route.coarse, known),
        )
        for route in routes
    ]
    tiling = Tiling(spec.tiling.knobs, sizes, derived, buffers(spec.tiling.buffers), tuple(routes))
    return Sizing(given, tuple(requirements), tiling, known)
