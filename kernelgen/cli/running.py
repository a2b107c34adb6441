"""`verify`, `llama` and `exec`."""

import json
import os
import shlex
import signal
import subprocess
import sys
from argparse import Namespace
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from kernelgen.build.backend import backend_library, find_ggml
from kernelgen.catalogue import load_specs, select, with_replaced
from kernelgen.cli.chips import as_chosen, chosen_target
from kernelgen.cli.selection import chosen_specs
from kernelgen.errors import UsageError
from kernelgen.llama.batch_log import logged_batches
from kernelgen.llama.environment import NO_DEVICES, host_environment
from kernelgen.llama.library import their_image
from kernelgen.llama.source import find_source
from kernelgen.llama.tensor_split import safe_settings
from kernelgen.llama.tools import build_target
from kernelgen.render.backend import generate_both
from kernelgen.run.images import Target, build_image
from kernelgen.run.link import Image
from kernelgen.run.npu import Npu
from kernelgen.spec.model import Spec
from kernelgen.target.arch import find_arch
from kernelgen.terminal import progress, table
from kernelgen.verify import Result, cases_of, verify
from kernelgen.verify.patterns import CASE, check_pattern


def run_cases(
    ops: Sequence[Spec],
    target: Target,
    quick: bool = False,
    named: str = "",
    adapt: Callable[[Image], Image] = lambda image: image,
) -> list[Result]:
    with progress(f"Compiling for {target.on}"):
        needed = with_replaced(ops, load_specs())
        image = adapt(target.build(needed))
    work, results = [(spec, case) for spec in ops for case in cases_of(spec, quick) if named in case.name], []
    patterns = [(spec, spec.replaces) for spec in ops if spec.replaces and (named in CASE or named.startswith(CASE))]
    if not work and not patterns:
        raise UsageError(f'no case has "{named}" in its name')
    outcomes = verify(image, ops, work)
    if image.in_gdb:  # It has the terminal.
        for result in outcomes:
            results.append(result)
            if not result.passed:
                break
        return results
    with progress("Verifying") as advance:
        for result in outcomes:
            results.append(result)
            advance(len(results), len(work))
        with Npu(needed, replace(image, devices=1), image.arch.hvx_units, image.arch.vtcm_bytes) as npu:
            results += (result for each in patterns for result in check_pattern(npu, *each))
    return results


def _outcome(result: Result) -> str:
    if result.skipped:
        return f"skipped: the spec requires {result.skipped}"
    return "inconclusive" if result.inconclusive else "ok" if result.passed else f"FAILED: {result.error}"


def summary_table(results: Sequence[Result]) -> str:
    rows = [
        (
            r.op,
            r.case,
            "-" if r.nmse is None else f"{r.nmse:.1e}",
            f"{r.bound:.0e}",
            _outcome(r),
        )
        for r in results
    ]
    return table(("op", "case", "NMSE", "bound", "result"), rows, right=(2, 3))


def verify_ops(args: Namespace) -> int:
    """Compare the kernels with float64 references."""
    specs = select(load_specs(args.specs), args.ops)
    if args.gdb and (args.on != "emu" or args.devices > 1):
        raise UsageError("--gdb needs one device on emu, where a kernel is this machine's code")
    target = chosen_target(args)

    def adapt(image: Image) -> Image:
        return replace(as_chosen(args, image), devices=args.devices, in_gdb=args.gdb)

    results, arch = run_cases(specs, target, named=args.cases, adapt=adapt), target.arch.name
    where = target.remote.shell.name if target.remote else args.on
    failures, inconclusive = [result for result in results if not result.passed], sum(r.inconclusive for r in results)
    if args.json:
        print(json.dumps([asdict(result) for result in results], indent=1))
    else:
        passed = len(results) - len(failures) - inconclusive - sum(bool(result.skipped) for result in results)
        print(f"{summary_table(results)}\n\n{passed} of {len(results)} cases passed on {where}, for {arch}.")
        if inconclusive:
            print(f"{inconclusive} inconclusive: on those inputs, f32's rounding leaves the formula's result open.")
    if not args.json and failures:
        failure = min(failures, key=lambda result: result.elements)
        print(f"The smallest failing case is {failure.op}, {failure.case}: {failure.error}")
        options = ["--arch", arch, "--on", args.on, *(["--specs", str(args.specs)] if args.specs else [])]
        options += ["--devices", str(args.devices)] * (args.devices > 1) + ["--device", where] * bool(target.remote)
        options += ["--hmx", args.hmx] * (args.hmx != "full") + ["--vtcm", args.vtcm] * bool(args.vtcm)
        print(
            "To repeat it:",
            shlex.join(["kernelgen", "verify", failure.op, *options, "--cases", failure.case]),
        )
    return int(bool(failures))


def _environment(args: Namespace, ggml: Path | None) -> dict[str, str]:
    arch, specs = find_arch(args.arch), chosen_specs(args)
    with progress(f"Compiling for {args.on}"):
        environment = host_environment(as_chosen(args, build_image(specs, arch, args.on)))
        if ggml:
            environment["GGML_BACKEND_PATH"] = str(backend_library(generate_both(specs, arch), ggml))
    return environment


def run_llama(args: Namespace) -> int:
    """Run one of llama.cpp's tools, with these kernels as its Hexagon device."""
    find_arch(args.arch), load_specs(args.specs)  # A mistake is reported before the long build.
    is_ours = args.host == "kernelgen"
    if is_ours and args.library == "llama.cpp":
        raise UsageError("llama.cpp's library runs only with its own host")
    source = args.llama_cpp.resolve() if is_ours and args.llama_cpp else find_source(args.llama_cpp)
    ggml = find_ggml(source) if is_ours else None
    tool = build_target(source, args.tool, with_host=not (is_ours and args.llama_cpp)) / args.tool
    if not tool.is_file():
        raise UsageError(f"{args.tool} is not one of llama.cpp's programs")
    if args.library == "llama.cpp":
        with progress(f"Compiling for {args.on}"):
            environment = host_environment(as_chosen(args, their_image(find_arch(args.arch), args.on, args.llama_cpp)))
    else:
        environment = _environment(args, ggml)
    if is_ours:
        environment.setdefault("GGML_HEXAGON_DEVICES", NO_DEVICES)
        # A tool loads the backend only when it is to find a device.
        if {"-dev", "--device"}.isdisjoint(args.arguments):
            environment.setdefault("LLAMA_ARG_DEVICE", "NPU0")
    else:
        environment |= safe_settings(args.arguments, environment)
    return _launch([str(tool), *args.arguments], environment, args.report)


def _launch(command: list[str], environment: dict[str, str], report_file: Path | None) -> int:
    sys.stdout.flush()
    if not report_file:
        os.execvpe(command[0], command, environment)
    with report_file.open("a") as report:  # A path that cannot be written is refused before the tool runs.
        with logged_batches() as (logging, batches):
            status = _run_to_its_end(command, environment | logging)
        report.truncate(0)
        report.write("[" + ",\n ".join(map(json.dumps, batches)) + "]\n")
    return status


def _run_to_its_end(command: Sequence[str], environment: Mapping[str, str]) -> int:
    """Ctrl-C is the tool's to handle."""
    with subprocess.Popen(command, env=environment) as tool:
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        status = tool.wait()
        signal.signal(signal.SIGINT, handler)
    return status if status >= 0 else 128 - status


def run_program(args: Namespace) -> int:
    """Run a program of your own, with these kernels as its Hexagon device."""
    return _launch([args.program, *args.arguments], _environment(args, args.ggml and find_ggml(args.ggml)), args.report)
