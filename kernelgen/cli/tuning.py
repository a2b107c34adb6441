"""`tune`."""

import json
from argparse import Namespace
from dataclasses import asdict
from itertools import count

from kernelgen.bench.tune import Tuned, count_trials, tune
from kernelgen.catalogue import load_specs, select
from kernelgen.errors import UsageError
from kernelgen.locations import BUILT_IN_SPECS, IS_INSTALLED
from kernelgen.spec.options import TUNED_FILE, write_winners
from kernelgen.target.arch import find_arch
from kernelgen.target.timing.file import with_timing
from kernelgen.terminal import progress, table


def tune_ops(args: Namespace) -> int:
    """Search tiling and unrolling choices on the simulator, and save the winners for `generate`."""
    arch, folder = with_timing(find_arch(args.arch), args.timing), args.specs or BUILT_IN_SPECS
    if IS_INSTALLED and not args.specs:
        raise UsageError("nothing is written into an installed kernelgen: give --specs, where the winners go")
    chosen = [
        spec for spec in select(load_specs(args.specs), args.ops) if args.ops or spec.built_in == (not args.specs)
    ]
    specs = list({spec.lineage: spec.alias_of or spec for spec in chosen}.values())
    results: list[Tuned] = []
    with progress("Tuning") as advance:
        done, total = count(1), sum(map(count_trials, specs))
        for spec in specs:
            results.append(
                tune(spec, arch, lambda: advance(next(done), total)) if spec.tiling.knobs else Tuned(spec.name, {}, 1)
            )
            if spec.tiling.knobs:
                write_winners(folder, spec.name, arch.name, results[-1].knobs)
    if args.json:
        print(json.dumps([asdict(result) for result in results], indent=1))
        return 0
    rows = ((r.op, " ".join(f"{k}={v}" for k, v in r.knobs.items()) or "no knobs", f"{r.speedup:.3f}") for r in results)
    print(
        table(("op", "winner", "modelled speed-up"), rows, right=(2,)), f"\n\nThe winners are in {folder / TUNED_FILE}."
    )
    return 0
