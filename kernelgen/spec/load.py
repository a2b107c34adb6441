"""Finds spec files and reads them."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from kernelgen.abi import pinned_abi
from kernelgen.dtypes import DTYPES
from kernelgen.errors import SpecError, UsageError, unknown
from kernelgen.locations import BUILT_IN_SPECS
from kernelgen.spec.integers import FUNCTIONS, MACHINE_NAMES, TENSOR_ATTRIBUTES
from kernelgen.spec.model import Scalar, Spec, Tensor
from kernelgen.spec.schedules import SCHEDULES
from kernelgen.spec.signature import find_symbols, read_scalars, read_tensors
from kernelgen.spec.table import Table
from kernelgen.spec.tiling import read_buffers, read_example, read_routes, read_sizes, read_variants

FORMAT = 1
_KEYS = (
    "format", "name", "summary", "schedule", "opcode", "require", "shrink",
    "tensors", "scalars", "sizes", "tiling", "vtcm", "paths", "variants", "example",
)  # fmt: skip


def load_specs(folder: str | Path | None = None) -> tuple[Spec, ...]:
    """The built-in specs, and then those in `folder`."""
    if folder is None:
        return _built_in()
    if not Path(folder).is_dir():
        raise SpecError(f"{folder}: there is no such folder of specs")
    specs = {spec.name: spec for spec in _built_in()}
    for file in sorted(Path(folder).rglob("*.toml")):
        table = Table.read(file)
        spec = _read_spec(table, built_in=False)
        if spec.name in specs:
            other = "a built-in op" if specs[spec.name].built_in else specs[spec.name].file
            raise table.error("name", f'"{spec.name}" is already the name of {other}')
        specs[spec.name] = spec
    return tuple(specs.values())


def select(specs: Sequence[Spec], names: Sequence[str]) -> tuple[Spec, ...]:
    """No names select all."""
    known = {spec.name for spec in specs}
    for name in names:
        if name not in known:
            raise UsageError(unknown("op", name, known))
    return tuple(spec for spec in specs if spec.name in names or not names)


@cache
def _built_in() -> tuple[Spec, ...]:
    return tuple(_read_spec(Table.read(file), built_in=True) for file in sorted(BUILT_IN_SPECS.rglob("*.toml")))


def _read_spec(table: Table, built_in: bool) -> Spec:
    if table.get("format", int) != FORMAT:
        raise table.error("format", f"this kernelgen reads format {FORMAT}")
    table.allow(*_KEYS)
    schedule = table.get("schedule", str)
    if schedule not in SCHEDULES:
        raise table.error("schedule", unknown("schedule", schedule, SCHEDULES))

    tensors = read_tensors(table.table("tensors"), SCHEDULES[schedule].batched)
    scalars = read_scalars(table.table("scalars"))
    symbols = find_symbols(table.table("tensors"), tensors, {s.name for s in scalars if s.type == "i32"})
    _check_clashes(table, tensors, scalars, symbols)
    names = symbols + _integer_names(tensors, scalars)
    requirements = [table.expression("require", text, FUNCTIONS, names) for text in table.get("require", list, [])]
    sizes = read_sizes(table.table("sizes"), names)
    names += [name for name, _ in sizes]
    routes = read_routes(table, names)
    everywhere = [tile.name for tile in routes[0].tiles if all(tile.name in {t.name for t in r.tiles} for r in routes)]
    return Spec(
        name=table.check_name("name", table.get("name", str)),
        file=table.file,
        built_in=built_in,
        summary=table.get("summary", str, ""),
        schedule=schedule,
        opcode=_read_opcode(table),
        inputs=tuple(tensors[:-1]),
        output=tensors[-1],
        scalars=tuple(scalars),
        symbols=tuple(symbols),
        requirements=tuple(requirements),
        sizes=tuple(sizes),
        buffers=read_buffers(table.table("vtcm"), names + everywhere),
        routes=routes,
        variants=read_variants(table.table("variants")),
        formula=(),
        example=read_example(table.table("example"), symbols),
    )


def _read_opcode(table: Table) -> str | None:
    known = [name.removeprefix("HTP_OP_") for name in pinned_abi().enums["htp_op_code"]]
    if "opcode" in table and table.get("opcode", str) not in known:
        raise table.error("opcode", unknown("opcode", table.data["opcode"], known))
    return table.data.get("opcode")


def _check_clashes(table: Table, tensors: list[Tensor], scalars: list[Scalar], symbols: list[str]) -> None:
    taken = dict.fromkeys(symbols, "an axis") | {"npu": "the machine", "dtype": "the result's type"}
    for section, names in (("tensors", [t.name for t in tensors]), ("scalars", [s.name for s in scalars])):
        for name in names:
            if name in taken:
                raise table.table(section).error(name, f'"{name}" is already the name of {taken[name]}')
            taken[name] = f"one of the {section}"


def _integer_names(tensors: list[Tensor], scalars: list[Scalar]) -> list[str]:
    return [
        *MACHINE_NAMES,
        *(f"dtype.{name}" for name in DTYPES),
        *(f"{tensor.name}.{attribute}" for tensor in tensors for attribute in TENSOR_ATTRIBUTES),
        *(scalar.name for scalar in scalars if scalar.type == "i32"),
        *(f"{scalar.name}.{choice}" for scalar in scalars for choice in scalar.choices),
    ]
