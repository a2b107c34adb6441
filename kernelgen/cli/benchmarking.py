"""`bench`."""

import os
from argparse import Namespace
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace

from kernelgen.bench import Outcome, cases_of, measure
from kernelgen.bench.cases import BenchCase, compute_bound_cases
from kernelgen.bench.chart import roofline_chart
from kernelgen.bench.measured import RUNS, measured_table, time_cases
from kernelgen.bench.real_tensors import fetch_models, real_tensor_cases
from kernelgen.bench.records import print_records
from kernelgen.bench.report import as_json, case_table, devices_table, group_table, profile_table
from kernelgen.catalogue import load_specs, select
from kernelgen.cli.chips import as_chosen, chosen_target
from kernelgen.cli.model_benchmarking import bench_model
from kernelgen.errors import UsageError
from kernelgen.llama.library import their_image
from kernelgen.run.images import build_image
from kernelgen.run.link import Image
from kernelgen.spec.model import Spec
from kernelgen.target.timing import parameters
from kernelgen.terminal import note, progress


def _on_real_tensors(ops: set[str], text: str) -> list[BenchCase]:
    cases = [case for case in real_tensor_cases() if case.op in ops and text in case.name]
    try:
        if cases:
            fetch_models()
    except (ImportError, OSError) as error:
        note(f"the cases with real tensors are left out. They need kernelgen[examples] and two models: {error}")
        return []
    return cases


def _bench_device(
    args: Namespace, specs: Sequence[Spec], cases: Sequence[BenchCase], model: Image, device: Image
) -> int:
    timings = []
    with progress("Measuring") as advance:
        for timing in time_cases(specs, cases, model, device):
            timings.append(timing)
            advance(len(timings), len(cases))
    if args.json or args.csv:
        print_records([asdict(timing) for timing in timings], args.csv)
    else:
        print(f"Measured by the DSP's profiler, as the median of {RUNS} runs, and modelled for {model.arch.name}.")
        print("", measured_table(timings), sep="\n")
    return 0


def bench(args: Namespace) -> int:
    """Count and model the kernels on the simulator, or time them on a device, at the layer shapes of real models."""
    if args.model is not None:
        return bench_model(args)
    if {args.prompt, args.context, args.tokens, args.host} != {None} or args.other_speeds:
        raise UsageError("--prompt, --context, --tokens, --host and --other-speeds go with --model")
    if args.on != "sim" and (args.against or args.chart or args.profile or args.trace):
        raise UsageError("--against, --chart, --profile and --trace go with the simulator alone")
    specs, target = load_specs(args.specs), chosen_target(args)
    arch = target.arch
    if args.devices > 1 and (args.against or args.chart):
        raise UsageError("--devices compares a group with one device, so it cannot go with --against or --chart")
    chosen = select(specs, args.ops)
    cases = [case for case in compute_bound_cases() if args.devices > 1 and case.op in (spec.name for spec in chosen)]
    cases += cases_of(chosen) if args.devices == 1 or args.ops or args.cases else []
    cases = [case for case in cases if args.cases in case.name]
    cases += _on_real_tensors({spec.name for spec in chosen}, args.cases) if args.devices == 1 else []
    if not cases:
        raise UsageError("no benchmark case matches")
    if args.trace:
        args.trace.mkdir(parents=True, exist_ok=True)
    with progress("Compiling"):
        needed = chosen if target.remote and args.ops else specs
        ours = as_chosen(args, build_image(needed, arch, "sim"))
        theirs = as_chosen(args, their_image(arch, "sim")) if args.against else None
        on_device = as_chosen(args, target.build(needed)) if target.remote else None
    if on_device:
        return _bench_device(args, specs, cases, ours, on_device)
    if args.devices > 1:
        ours, theirs = replace(ours, devices=args.devices), ours
    outcomes: list[Outcome] = []
    with progress("Simulating") as advance, ThreadPoolExecutor(os.cpu_count()) as pool:
        for outcome in pool.map(lambda case: measure(specs, case, ours, theirs, args.trace, args.quick), cases):
            outcomes.append(outcome)
            advance(len(outcomes), len(cases))

    if args.chart:
        args.chart.write_text(roofline_chart(outcomes))
    if args.json or args.csv:
        print_records([as_json(outcome, args.devices) for outcome in outcomes], args.csv)
        return 0
    if args.devices > 1:
        print(f"Cycles are modelled for {args.devices} of {arch.name}, which share DDR.\n\n{devices_table(outcomes)}")
        return 0
    print(
        f"Cycles are modelled for {arch.name}; the rest is counted.",
        "A ratio is llama.cpp's cycles over ours." * bool(theirs),
    )
    print("", case_table(outcomes), "", group_table(outcomes), sep="\n")
    for refusal in dict.fromkeys(outcome.refusal for outcome in outcomes if outcome.refusal):
        print(refusal.splitlines()[0])
    for outcome in outcomes if args.profile else ():
        for whose, counts in (("kernelgen", outcome.ours), ("llama.cpp", outcome.theirs)):
            if counts:
                print(f"\n{outcome.case.op}, {outcome.case.name}: {whose}")
                print(profile_table(counts, parameters(arch)["packet_cycles"]))
    return 0
