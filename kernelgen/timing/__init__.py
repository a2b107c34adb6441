"""The parameters of the cycle model: one file for each architecture, on top of v79's."""

import tomllib
from pathlib import Path

from kernelgen.arch import Arch


def parameters(arch: Arch, hmx_speed: float = 1, ddr_speed: float = 1) -> dict[str, float]:
    tables = [tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text()) for name in ("v79", arch.name)]
    values = {name: float(entry["value"]) for table in tables for name, entry in table.items()}
    factors = dict.fromkeys(("hmx_tile_cycles", "hmx_store_cycles"), 1 / hmx_speed)
    factors |= dict.fromkeys(("ddr_bytes_per_cycle", "prefetch_bytes_per_cycle"), ddr_speed)
    return {name: value * factors.get(name, 1) for name, value in values.items()}


def roofline(arch: Arch, ddr_bytes: int, products: int) -> dict[str, int]:
    """The least cycles that DDR needs to move so many bytes, and HMX to make so many products."""
    timing = parameters(arch)
    return {
        "DDR": round(ddr_bytes / timing["ddr_bytes_per_cycle"]),
        "HMX": round(products / 32**3 * timing["hmx_tile_cycles"]),
    }
