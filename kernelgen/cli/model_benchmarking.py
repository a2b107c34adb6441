"""`bench --model`."""

import os
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from kernelgen.bench import SPEEDS
from kernelgen.bench.chart import layer_chart
from kernelgen.bench.layouts import Layout, read_layout
from kernelgen.bench.model_report import StepOutcome, ops_table, step_as_json, steps_table
from kernelgen.bench.models import WHOLE_MODELS
from kernelgen.bench.random_models import random_layout
from kernelgen.bench.records import print_records
from kernelgen.bench.whole_model import Timed, time_step
from kernelgen.build.backend import backend_library, find_ggml
from kernelgen.catalogue import load_specs
from kernelgen.cli.chips import as_chosen, chosen_target
from kernelgen.errors import BuildError, UsageError
from kernelgen.llama.library import their_image
from kernelgen.llama.source import find_source
from kernelgen.llama.steps import BATCH, Step
from kernelgen.render.backend import generate_both
from kernelgen.run.images import build_image
from kernelgen.target.timing import Speeds, parameters
from kernelgen.terminal import note, progress

USUAL_PROMPT, USUAL_CONTEXT = 512, 256
_FOR_SINGLE_OPS = ("cases", "profile", "trace")


def _layout(model: str) -> Layout:
    if model in WHOLE_MODELS:
        return random_layout(WHOLE_MODELS[model])
    if not Path(model).exists():
        raise UsageError(f"--model: {model} is neither a file nor a built-in shape: {', '.join(WHOLE_MODELS)}")
    return read_layout(Path(model))


def _steps(args: Namespace, layout: Layout) -> list[Step]:
    prompt = USUAL_PROMPT if args.prompt is None else args.prompt
    context = USUAL_CONTEXT if args.context is None else args.context
    longest = layout.settings.get("context_length", (context,))[0]
    if not 0 <= prompt <= BATCH:
        raise UsageError(f"--prompt: {prompt} is not from 0 to {BATCH}, the tokens of one batch of llama.cpp")
    if args.context and not 2 <= context <= longest:
        raise UsageError(f"--context: {context} is neither 0 nor from 2 to {longest}, the context of {layout.name}")
    tokens = 1 if args.tokens is None else args.tokens
    if context and not 1 <= tokens <= min(context - 1, BATCH):
        raise UsageError(f"--tokens: {tokens} is not from 1 to {min(context - 1, BATCH)}")
    if not prompt and not context:
        raise UsageError("with --prompt 0 and --context 0 there is nothing to run")
    return [Step(prompt)] * bool(prompt) + [Step(tokens, context - tokens)] * bool(context)


def bench_model(args: Namespace) -> int:
    if args.ops or args.devices > 1 or any(vars(args)[option] for option in _FOR_SINGLE_OPS):
        raise UsageError("--model cannot go with ops, --cases, --devices, --profile or --trace")
    if args.on != "sim":
        raise UsageError("--model runs only on the simulator. On a device, llama-bench times a model")
    if args.other_speeds and not args.against:
        raise UsageError("--other-speeds gives ratios, so it needs --against")
    arch, layout = chosen_target(args).arch, _layout(args.model)
    steps = _steps(args, layout)
    with progress("Compiling"):
        specs = load_specs(args.specs)
        ours, backend = as_chosen(args, build_image(specs, arch, "sim")), None
        if args.host != "llama.cpp":
            backend = backend_library(generate_both(specs, arch), find_ggml(find_source()))
        theirs = as_chosen(args, their_image(arch, "sim")) if args.against else None

    def our_time(step: Step, speeds: Speeds) -> Timed:
        return time_step(layout, step, replace(ours, speeds=speeds), backend)

    def their_time(step: Step, speeds: Speeds) -> Timed | None:
        try:
            return time_step(layout, step, replace(theirs, speeds=speeds)) if theirs else None
        except BuildError as error:
            note(str(error))
            return None

    settings, outcomes = {"": ours.speeds} | (SPEEDS if args.other_speeds else {}), []
    with progress(f"Simulating {layout.name}"), ThreadPoolExecutor(os.cpu_count()) as pool:
        runs = [
            {name: (pool.submit(our_time, step, s), pool.submit(their_time, step, s)) for name, s in settings.items()}
            for step in steps
        ]
        for step, run in zip(steps, runs, strict=True):
            times = {name: (our.result(), their.result()) for name, (our, their) in run.items()}
            others = {name: their.cycles / our.cycles for name, (our, their) in times.items() if name and their}
            outcomes.append(StepOutcome(step, parameters(arch)["core_mhz"], *times[""], others))
    if on_cpu := sorted({name for outcome in outcomes for name in outcome.ours.on_cpu}):
        note(f"the CPU's time is left out, and these weights stayed there: {', '.join(on_cpu)}")
    if args.chart:
        args.chart.write_text(layer_chart(layout.name, outcomes[0]))
    if args.json or args.csv:
        where = {"arch": arch.name, "host": args.host or "kernelgen"}
        print_records([where | step_as_json(layout.name, outcome) for outcome in outcomes], args.csv)
        return 0
    layers = f"{len(layout.repeats)} of its {layout.layers} layers"
    print(
        f"{layout.name}, modelled for {arch.name} from {layers} and its head.",
        "A ratio is llama.cpp's cycles over ours." * bool(theirs),
    )
    print("", steps_table(outcomes, bool(theirs)), *(f"\n{ops_table(outcome)}" for outcome in outcomes), sep="\n")
    return 0
