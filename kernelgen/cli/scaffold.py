"""`new`."""

import re
import shlex
from argparse import Namespace

from kernelgen.errors import UsageError
from kernelgen.locations import TEMPLATES
from kernelgen.spec.load import load_specs
from kernelgen.spec.table import NAME, NAME_RULE


def new_spec(args: Namespace) -> int:
    """Write a working spec to start from."""
    file = args.specs / f"{args.name}.toml"
    if not re.fullmatch(NAME, args.name):
        raise UsageError(f'"{args.name}": {NAME_RULE}')
    if file.exists():
        raise UsageError(f"{file} already exists")
    if args.name in (spec.name for spec in load_specs(args.specs if args.specs.is_dir() else None)):
        raise UsageError(f'"{args.name}" is already the name of an op')
    args.specs.mkdir(parents=True, exist_ok=True)
    file.write_text((TEMPLATES / "new" / f"{args.schedule}.toml").read_text().replace("NAME", args.name))
    print(
        f"Wrote {file}. Edit it, and then run:\n  kernelgen verify {args.name} --specs {shlex.quote(str(args.specs))}"
    )
    return 0
