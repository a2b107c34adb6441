"""Tries what the emulator and the cycle model assume about a chip. Each trial has a process of the DSP to itself."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from kernelgen.probe.facts import FACTS, Finding, try_fact
from kernelgen.probe.library import Library, build_library, own_process
from kernelgen.probe.timing import MEASURES, measure
from kernelgen.run.images import Target
from kernelgen.run.link import Quirk
from kernelgen.run.session import Grant

TRIALS = len(FACTS) + len(MEASURES)


@dataclass(frozen=True)
class Libraries:
    main: Library
    with_libm: Library
    reference: Library  # The first, on the simulator as it is.

    def with_quirks(self, quirks: Quirk) -> "Libraries":
        return replace(self, main=replace(self.main, image=replace(self.main.image, quirks=quirks)))


@dataclass(frozen=True)
class Report:
    grant: Grant
    findings: list[Finding]
    timing: dict[str, float]
    unmeasured: dict[str, str]  # Why.


def build_libraries(target: Target) -> Libraries:
    sources = ("facts.c", "timing.c")
    return Libraries(
        build_library(target, *sources),
        build_library(target, *sources, "libm.c", hoped_for=frozenset(["expf"])),
        build_library(Target(target.arch, "sim"), *sources),
    )


def probe(libraries: Libraries, on_trial: Callable[[], None] = lambda: None) -> Report:
    with own_process(libraries.main) as process:
        report = Report(process.device.session.grant(), [], {}, {})
    for fact in FACTS:
        report.findings.append(try_fact(fact, libraries.main, libraries.reference))
        on_trial()
    for name in MEASURES:
        value = measure(name, libraries.with_libm if name == "libm_cycles" else libraries.main, report.timing)
        if isinstance(value, str):
            report.unmeasured[name] = value
        else:
            report.timing[name] = value
        on_trial()
    return report
