"""Gives a spec what it inherits: from the spec that it extends, from its family and from its schedule."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache, reduce
from pathlib import Path
from typing import Any

from kernelgen.errors import unknown
from kernelgen.spec.schedules import SCHEDULES
from kernelgen.spec.table import Table

_NOT_INHERITED = ("name", "summary", "opcode", "aliases", "extends")


def _merged(base: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
    """Sections are joined, entry by entry. Anything else is replaced."""
    joined = {
        key: base[key] | own[key] for key in own if isinstance(own[key], dict) and isinstance(base.get(key), dict)
    }
    return {**base, **own, **joined}


def with_parent(table: Table, by_name: Mapping[str, Table], heirs: tuple[str, ...] = ()) -> Table:
    if "extends" not in table:
        return table
    parent, lineage = table.get("extends", str), (*heirs, table.get("name", str))
    if parent not in by_name:
        raise table.error("extends", unknown("op", parent, by_name))
    if parent in lineage:
        raise table.error("extends", f"goes round in a cycle: {' -> '.join((*lineage, parent))}")
    inherited = with_parent(by_name[parent], by_name, lineage)
    data = _merged({key: value for key, value in inherited.data.items() if key not in _NOT_INHERITED}, table.data)
    return replace(table, data=data, ancestors=(by_name[parent], *inherited.ancestors))


@cache
def _layers(folder: str) -> dict[str, dict[str, Any]]:
    return {file.stem: Table.read(file).data for file in Path(__file__).with_name(folder).glob("*.toml")}


def with_defaults(table: Table) -> Table:
    name = table.get("schedule", str)
    if name not in SCHEDULES:
        raise table.error("schedule", unknown("schedule", name, (key for key, s in SCHEDULES.items() if s.public)))
    family, families = table.get("family", str, ""), _layers("families")
    if family and family not in families:
        raise table.error("family", unknown("family", family, families))
    layers = [_layers("defaults").get(SCHEDULES[name].defaults or "", {}), families.get(family, {})]
    return replace(table, data=reduce(_merged, [*layers, table.data]))
