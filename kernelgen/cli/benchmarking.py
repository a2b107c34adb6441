"""`bench`."""

import json
import os
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor

from kernelgen.arch import find_arch
from kernelgen.bench import Outcome, measure
from kernelgen.bench.cases import all_cases
from kernelgen.bench.report import as_json, case_table, group_table, model_table, profile_table
from kernelgen.errors import UsageError
from kernelgen.run.images import build_image, their_image
from kernelgen.spec.load import load_specs, select
from kernelgen.terminal import progress
from kernelgen.timing import parameters


def bench(args: Namespace) -> int:
    """Count and model the kernels on the simulator, at the layer shapes of real models."""
    arch, specs = find_arch(args.arch), load_specs()
    ops = {(spec.alias_of or spec).name for spec in select(specs, args.ops)}
    ops |= {spec.name for spec in specs if spec.alias_of and spec.alias_of.name in ops}
    cases = [case for case in all_cases() if case.op in ops and args.cases in case.name]
    if not cases:
        raise UsageError("no benchmark case matches")
    if args.trace:
        args.trace.mkdir(parents=True, exist_ok=True)
    with progress("Compiling"):
        ours, theirs = build_image(specs, arch, "sim"), their_image(arch, "sim") if args.against else None
    outcomes: list[Outcome] = []
    with progress("Simulating") as advance, ThreadPoolExecutor(os.cpu_count()) as pool:
        for outcome in pool.map(lambda case: measure(specs, case, ours, theirs, args.trace), cases):
            outcomes.append(outcome)
            advance(len(outcomes), len(cases))

    if args.json:
        print(json.dumps([as_json(outcome) for outcome in outcomes], indent=1))
        return 0
    print(
        f"Cycles are modelled for {arch.name}; the rest is counted.",
        "A ratio is llama.cpp's cycles over ours." * bool(theirs),
    )
    print("", case_table(outcomes), "", group_table(outcomes), "", model_table(outcomes), sep="\n")
    for outcome in outcomes if args.profile else ():
        for whose, counts in (("kernelgen", outcome.ours), ("llama.cpp", outcome.theirs)):
            if counts:
                print(f"\n{outcome.case.op}, {outcome.case.name}: {whose}")
                print(profile_table(counts, parameters(arch)["packet_cycles"]))
    return 0
