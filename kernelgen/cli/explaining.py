"""`explain`."""

import json
import textwrap
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from kernelgen.build.objects import on_disk
from kernelgen.byte_counts import parse_bytes, show_bytes
from kernelgen.catalogue import load_specs, select
from kernelgen.errors import UsageError
from kernelgen.plan.explain import Explanation, explain
from kernelgen.plan.tiles import Choice
from kernelgen.render import generate
from kernelgen.render.formatting import formatted
from kernelgen.target.arch import Arch, find_arch
from kernelgen.target.timing import roofline
from kernelgen.terminal import table

if TYPE_CHECKING:
    from kernelgen.plan.closed_forms import ClosedForms

MAP_WIDTH = 48


def _vtcm_map(choice: Choice) -> str:
    rows = []
    for buffer in choice.buffers:
        start = buffer.offset * MAP_WIDTH // choice.slice_bytes
        width = max(1, (buffer.offset + buffer.bytes) * MAP_WIDTH // choice.slice_bytes - start)
        rows.append(
            (
                buffer.name,
                f"0x{buffer.offset:x}",
                show_bytes(buffer.bytes),
                ("." * start + "#" * width).ljust(MAP_WIDTH, "."),
            )
        )
    return table(("buffer", "offset", "size", "one worker's slice"), rows, right=(1, 2))


def _as_json(found: Explanation, forms: "ClosedForms") -> dict[str, object]:
    return {
        "sizes": found.symbols,
        "tensors": {name: {"dtype": dtype.name, "shape": shape} for name, (dtype, shape) in found.tensors.items()},
        "variant": found.variant,
        **{name: value for name, value in asdict(found.choice).items() if name != "values"},
        "vtcm_formula": str(forms.vtcm),
        "ddr_formula": str(forms.traffic),
        "ddr_bytes": forms.traffic_bytes,
        "largest_sizes": forms.largest,
    }


def _as_text(found: Explanation, forms: "ClosedForms", least: dict[str, int], source: Path) -> str:
    choice, limits = found.choice, ", ".join(f"{symbol} up to {most:,}" for symbol, most in forms.largest.items())
    granted, workers = show_bytes(choice.values["npu.vtcm"]), choice.tiles["WORKERS"]
    lines = [
        ("sizes", " ".join(f"{name}={value}" for name, value in found.symbols.items())),
        *((name, f"{dtype.name} {list(shape)}") for name, (dtype, shape) in found.tensors.items()),
        ("path", choice.path),
        ("variant", ", ".join(found.variant) or "plain"),
        ("tiles", " ".join(f"{name}={value}" for name, value in choice.tiles.items())),
        ("VTCM", f"{show_bytes(choice.vtcm_bytes)} of {granted}, in {workers} slices"),
        ("", f"= {forms.vtcm} + padding"),
        ("fits", f"{limits or 'any one size'}, with the others as they are"),
        ("shared", ", ".join(f"{b.name} {show_bytes(b.bytes)}" for b in choice.shared) or "nothing"),
        ("DDR", f"{show_bytes(forms.traffic_bytes)}, and at least {show_bytes(found.least_ddr_bytes)}"),
        ("", f"= {forms.traffic}"),
        ("roofline", f"{max(least.values()):,} modelled cycles: DDR needs {least['DDR']:,}, and HMX {least['HMX']:,}"),
    ]
    wrapped = (textwrap.fill(f"{name:<8} {text}", 120, subsequent_indent=" " * 11) for name, text in lines)
    return "\n".join([*wrapped, f"{'C':<8} {source}", "", _vtcm_map(choice)])


def _roofline(found: Explanation, arch: Arch) -> dict[str, int]:
    """On the integer path, bytes take one multiply, and other activations two."""
    if found.choice.path != "integer":
        return roofline(arch, found.least_ddr_bytes, found.products)
    halves = found.products / (2 if found.choice.values["IN_BYTES"] else 1)
    return roofline(arch, found.least_ddr_bytes, halves, halves)


def explain_op(args: Namespace) -> int:
    """Show the path, the tiles, the VTCM and the roofline of an op, for given sizes."""
    from kernelgen.plan.closed_forms import closed_forms  # Only this command waits for sympy.

    arch, specs = find_arch(args.arch), load_specs(args.specs)
    (spec,) = select(specs, [args.op])
    vtcm = arch.vtcm_bytes if args.vtcm is None else parse_bytes(args.vtcm)
    if not vtcm:
        raise UsageError(f'--vtcm: "{args.vtcm}" is not a size such as 2M or 256 KiB')
    for setting in (setting for setting in args.settings if "=" not in setting):
        raise UsageError(f'"{setting}" is not of the form SYMBOL=VALUE')
    found = explain(spec, dict(setting.split("=", 1) for setting in args.settings), arch, vtcm)
    forms, least = closed_forms(spec, found, arch), _roofline(found, arch)
    source = on_disk(formatted(generate([spec], arch))) / "ops" / f"{spec.lineage[0]}.c"
    if args.json:
        facts = {"op": spec.name, **_as_json(found, forms), "roofline_cycles": least, "c": str(source)}
        print(json.dumps(facts, indent=1))
    else:
        print(f"{spec.name} on {arch.name}: {spec.summary}\n\n{_as_text(found, forms, least, source)}")
    return 0
