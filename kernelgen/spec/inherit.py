"""Gives a spec what it inherits: from the spec that it extends, and from its schedule."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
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
def _defaults(name: str) -> dict[str, Any]:
    return Table.read(Path(__file__).with_name("defaults") / f"{name}.toml").data


def with_defaults(table: Table) -> Table:
    name = table.get("schedule", str)
    if name not in SCHEDULES:
        raise table.error("schedule", unknown("schedule", name, (key for key, s in SCHEDULES.items() if s.public)))
    defaults = SCHEDULES[name].defaults
    return replace(table, data=_merged(_defaults(defaults), table.data)) if defaults else table
