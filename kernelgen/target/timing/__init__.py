"""The parameters of the cycle model: one file for each architecture, on top of v79's."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kernelgen.target.arch import Arch


@dataclass(frozen=True)
class Speeds:
    """Factors on the modelled speed of each unit."""

    hmx: float = 1
    hvx: float = 1
    ddr: float = 1


USUAL_SPEEDS = Speeds()


def entries(arch: Arch) -> dict[str, dict[str, Any]]:
    """Each with its value and its source."""
    tables = [tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text()) for name in ("v79", arch.name)]
    return {name: entry for table in tables for name, entry in table.items()}


def parameters(arch: Arch, speeds: Speeds = USUAL_SPEEDS) -> dict[str, float]:
    values = {name: float(entry["value"]) for name, entry in entries(arch).items()} | dict(arch.own_timing)
    factors = {name: 1 / speeds.hmx for name in values if name.startswith("hmx_")}
    factors |= {"vector_packet_cycles": 1 / speeds.hvx, "scatter_lanes_per_cycle": speeds.hvx}
    factors |= dict.fromkeys(("ddr_gb_per_s", "l2_fill_gb_per_s", "prefetch_gb_per_s"), speeds.ddr)
    factors["vtcm_bytes_per_cycle"] = max(speeds.hmx, 1)  # A faster HMX must be fed.
    return {name: value * factors.get(name, 1) for name, value in values.items()}


def roofline(arch: Arch, ddr_bytes: float, products: float, in_integers: float = 0) -> dict[str, int]:
    """The least cycles that DDR needs to move so many bytes, and HMX to make so many products. Those
    among them that are made in integers take two multiplies, for activations of 16 bits."""
    timing = parameters(arch)
    return {
        "DDR": round(ddr_bytes * timing["core_mhz"] / (1000 * timing["ddr_gb_per_s"])),
        "HMX": round(
            ((products - in_integers) * timing["hmx_tile_cycles"] + in_integers * 2 * timing["hmx_integer_cycles"])
            / 32**3
        ),
    }
