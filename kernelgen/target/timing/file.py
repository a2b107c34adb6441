"""A timing file of a user's own chip, as `probe` writes it."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from kernelgen.table import Table
from kernelgen.target.arch import Arch
from kernelgen.target.timing import entries

# Against the built-in value. The simulator would crawl, or hang, beyond these.
MOST_FACTOR = 1000
_MAY_BE_ZERO = ("branch", "vector_to_scalar", "ddr_latency", "atomic", "service", "wake", "libm")


def is_plausible(arch: Arch, name: str, value: float) -> bool:
    usual = float(entries(arch)[name]["value"])
    return (0 if name.removesuffix("_cycles") in _MAY_BE_ZERO else usual / MOST_FACTOR) <= value <= usual * MOST_FACTOR


def with_timing(arch: Arch, file: Path | None) -> Arch:
    """What the file leaves out keeps its built-in value."""
    if file is None:
        return arch
    table, values = Table.read(file), {}
    table.allow("arch", *entries(arch))
    if (theirs := table.get("arch", str, arch.name)) != arch.name:
        raise table.error("arch", f"this is for {theirs}, and not {arch.name}. Give --arch {theirs}")
    for name in (name for name in table if name != "arch"):
        entry = table.table(name, "value")
        entry.allow("value", "source")
        if not is_plausible(arch, name, value := entry.get("value", float)):
            raise entry.error(
                "value", f"must be within {MOST_FACTOR} times the built-in {entries(arch)[name]['value']}"
            )
        values[name] = float(value)
    return replace(arch, own_timing=tuple(values.items()))


def timing_text(arch: Arch, values: Mapping[str, float], source: str) -> str:
    tables = (f'[{name}]\nvalue = {float(f"{value:.4g}")}\nsource = "{source}"\n' for name, value in values.items())
    return "\n".join(
        [f'# For `kernelgen bench --timing` and `kernelgen tune --timing`.\narch = "{arch.name}"\n', *tables]
    )
