"""`probe`."""

from argparse import Namespace
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from textwrap import indent

from kernelgen.byte_counts import show_bytes
from kernelgen.cli.chips import chosen_target
from kernelgen.cli.describing import version
from kernelgen.errors import UsageError
from kernelgen.probe import TRIALS, Report, build_libraries, probe
from kernelgen.probe.facts import Finding
from kernelgen.probe.timing import MEASURES
from kernelgen.run.images import Target
from kernelgen.run.remote import Remote
from kernelgen.target.timing import entries
from kernelgen.target.timing.file import timing_text
from kernelgen.terminal import progress, table

_ANSWERS = {True: "yes", False: "no", None: "-"}


def _meaning(finding: Finding) -> str:
    if finding.has_failed:
        return "FAILED: its kernel did not finish"
    if finding.answer is None:
        return "not tried on such a chip"
    if finding.answer == finding.fact.emulated:
        return "as emulated"
    return f"differs: {finding.fact.otherwise}" if finding.fact.otherwise else "FAILED: the library relies on that"


def _summary(report: Report, target: Target) -> Iterator[str]:
    where = f"a device with {target.remote.system.capitalize()}" if target.remote else "the simulator"
    size = f"{report.grant.workers} workers and {show_bytes(report.grant.vtcm_bytes)} of VTCM"
    yield f"kernelgen {version()}, on {where}: {target.arch.name}, with {size}."
    facts = ((f.fact.question, _ANSWERS[f.answer], _meaning(f)) for f in report.findings)
    yield table(("fact", "found", "result"), facts)
    usual = entries(target.arch)
    values = (
        (name, f"{report.timing[name]:.4g}" if name in report.timing else "-", usual[name]["value"])
        for name in MEASURES
    )
    yield table(("parameter", "measured" if target.remote else "recovered", "built in"), values, right=(1, 2))


def _details(report: Report) -> Iterator[str]:
    named = {f.fact.question: f.detail for f in report.findings} | report.unmeasured
    return (f"{name}:\n{indent(text, '    ')}" for name, text in named.items() if text)


def _anonymous(text: str, remote: Remote) -> str:
    """So that it can be passed on."""
    return text.replace(f"{remote.shell.name}: ", "").replace(remote.folder, "FOLDER")


def _unused_names(folder: Path, arch: str) -> tuple[Path, Path]:
    """An earlier run's may be those of another device."""
    stems = (arch + f"-{n}" * (n > 1) for n in count(1))
    pairs = ((folder / f"probe-{stem}.txt", folder / f"timing-{stem}.toml") for stem in stems)
    return next(pair for pair in pairs if not any(file.exists() for file in pair))


def probe_chip(args: Namespace) -> int:
    """Try what kernelgen assumes about a chip, and write a report and a timing file."""
    if args.timing and args.on != "sim":
        raise UsageError("--timing goes with --on sim, which then has those parameters")
    args.out.mkdir(parents=True, exist_ok=True)
    target = chosen_target(args)
    with progress("Compiling"):
        libraries = build_libraries(target)
    with progress("Probing") as advance:
        done = count(1)
        report = probe(libraries, lambda: advance(next(done), TRIALS))
    print(summary := "\n\n".join(_summary(report, target)))
    report_file, timing_file = _unused_names(args.out, target.arch.name)
    text = "\n\n".join([summary, *_details(report)]) + "\n"
    report_file.write_text(_anonymous(text, target.remote) if target.remote else text)
    source = "measured by kernelgen probe" if target.remote else "recovered from the simulator by kernelgen probe"
    timing_file.write_text(timing_text(target.arch, report.timing, source))
    print(f"\nThe whole report is in {report_file}. `bench` and `tune` take --timing {timing_file}.")
    return int(any(finding.is_harmful for finding in report.findings))
