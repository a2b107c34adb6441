"""`list`, `path` and `abi`."""

import json
from argparse import Namespace
from collections.abc import Callable
from importlib import metadata
from pathlib import Path

from kernelgen.catalogue import load_specs
from kernelgen.llama.tools import LOOPBACK, loopback_driver
from kernelgen.locations import CMAKE, PACKAGE
from kernelgen.spec.model import Spec
from kernelgen.target.abi import TABLE, pinned_abi
from kernelgen.target.abi.read import changed_sources, differences, read_abi
from kernelgen.terminal import table


def _description(spec: Spec) -> dict[str, object]:
    return {
        "name": spec.name,
        "schedule": spec.schedule.name,
        "summary": spec.summary,
        "opcode": spec.opcode,
        "tensors": {tensor.name: [dtype.name for dtype in tensor.dtypes] for tensor in spec.tensors},
        "scalars": {scalar.name: scalar.type for scalar in spec.scalars},
    }


def list_ops(args: Namespace) -> int:
    """List the ops."""
    specs = sorted(load_specs(args.specs), key=lambda spec: spec.name)
    if args.json:
        print(json.dumps([_description(spec) for spec in specs], indent=1))
    else:
        print(table(("op", "schedule", "computes"), ((spec.name, spec.schedule.name, spec.summary) for spec in specs)))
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


def version() -> str:
    try:
        return metadata.version("kernelgen")
    except metadata.PackageNotFoundError:
        return "(not installed)"
