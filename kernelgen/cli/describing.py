"""`list`, `explain`, `path` and `abi`."""

import json
from argparse import Namespace
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

from kernelgen.abi import TABLE, pinned_abi
from kernelgen.abi.read import changed_sources, differences, read_abi
from kernelgen.arch import find_arch
from kernelgen.build.objects import on_disk
from kernelgen.errors import UsageError
from kernelgen.llama.tools import LOOPBACK, loopback_driver
from kernelgen.locations import CMAKE, PACKAGE
from kernelgen.plan.explain import explain
from kernelgen.plan.job import opcode_of
from kernelgen.plan.tiles import Choice
from kernelgen.render import generate
from kernelgen.sizes import parse_bytes, show_bytes
from kernelgen.spec.load import load_specs, select
from kernelgen.spec.model import Spec
from kernelgen.terminal import table
from kernelgen.timing import roofline

MAP_WIDTH = 48


def _description(spec: Spec) -> dict[str, object]:
    return {
        "name": spec.name,
        "schedule": spec.schedule,
        "summary": spec.summary,
        "opcode": opcode_of(spec),
        "tensors": {tensor.name: [dtype.name for dtype in tensor.dtypes] for tensor in spec.tensors},
        "scalars": {scalar.name: scalar.type for scalar in spec.scalars},
    }


def list_ops(args: Namespace) -> int:
    """List the ops."""
    specs = sorted(load_specs(args.specs), key=lambda spec: spec.name)
    if args.json:
        print(json.dumps([_description(spec) for spec in specs], indent=1))
    else:
        print(table(("op", "schedule", "computes"), ((spec.name, spec.schedule, spec.summary) for spec in specs)))
    return 0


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


def explain_op(args: Namespace) -> int:
    """Show the path, the tiles, the VTCM and the roofline of an op, for given sizes."""
    arch, specs = find_arch(args.arch), load_specs(args.specs)
    (spec,) = select(specs, [args.op])
    vtcm = arch.vtcm_bytes if args.vtcm is None else parse_bytes(args.vtcm)
    if not vtcm:
        raise UsageError(f'--vtcm: "{args.vtcm}" is not a size such as 2M or 256 KiB')
    for setting in args.settings:
        if "=" not in setting:
            raise UsageError(f'"{setting}" is not of the form SYMBOL=VALUE')
    found = explain(spec, dict(setting.split("=", 1) for setting in args.settings), arch, vtcm)
    choice, workers = found.choice, found.choice.tiles["WORKERS"]
    used = choice.shared_bytes + choice.slice_bytes * workers
    least = roofline(arch, found.least_ddr_bytes, found.products)
    source = on_disk(generate([spec], arch)) / "ops" / f"{spec.lineage[0]}.c"
    lines = {
        "sizes": " ".join(f"{name}={value}" for name, value in found.symbols.items()),
        **{name: f"{dtype.name} {list(shape)}" for name, (dtype, shape) in found.tensors.items()},
        "path": choice.path,
        "variant": ", ".join(found.variant) or "plain",
        "tiles": " ".join(f"{name}={value}" for name, value in choice.tiles.items()),
        "VTCM": f"{show_bytes(used)} of {show_bytes(vtcm)}, in {workers} slices",
        "shared": ", ".join(f"{b.name} {show_bytes(b.bytes)}" for b in choice.shared) or "nothing",
        "DDR": f"at least {show_bytes(found.least_ddr_bytes)}",
        "roofline": f"{max(least.values()):,} modelled cycles: DDR needs {least['DDR']:,}, and HMX {least['HMX']:,}",
        "C": source,
    }
    if args.json:
        tensors = {name: {"dtype": dtype.name, "shape": shape} for name, (dtype, shape) in found.tensors.items()}
        facts = {"op": spec.name, "sizes": found.symbols, "tensors": tensors, "variant": found.variant}
        print(json.dumps(facts | asdict(choice) | {"roofline_cycles": least, "c": str(source)}, indent=1))
        return 0
    print(f"{spec.name} on {arch.name}: {spec.summary}\n")
    print(*(f"{name:<8} {text}" for name, text in lines.items()), "", _vtcm_map(choice), sep="\n")
    return 0


PLACES: dict[str, Callable[[], Path]] = {
    "cmake": lambda: CMAKE,
    "schema": lambda: PACKAGE / "spec/schema.json",
    "sdk": lambda: LOOPBACK / "sdk",
    "driver": loopback_driver,
}


def print_path(args: Namespace) -> int:
    """Print where something lies that another build or an editor needs."""
    print(PLACES[args.place]())
    return 0


def compare_abi(args: Namespace) -> int:
    """Compare a llama.cpp checkout's wire format with kernelgen's."""
    theirs = read_abi(args.checkout)
    changes = differences(pinned_abi(), theirs)
    notes = [f"{name} has changed: read it for new meanings" for name in changed_sources(pinned_abi(), theirs)]
    print("\n".join(changes + notes) or "Nothing has changed.")
    if args.write:
        TABLE.write_text(theirs.to_json())
    return int(bool(changes) and not args.write)
