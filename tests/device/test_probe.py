"""`probe` must find what the simulator is given."""

import json
import tomllib
from functools import cache

import pytest
from harness import kernelgen

from kernelgen.errors import SpecError
from kernelgen.probe import build_libraries
from kernelgen.probe.facts import FACTS, try_fact
from kernelgen.probe.timing import MEASURES
from kernelgen.run.images import Target
from kernelgen.run.link import Quirk
from kernelgen.target.arch import ARCHS
from kernelgen.target.timing import entries, parameters
from kernelgen.target.timing.file import with_timing

OTHER_CHIP = {
    "core_mhz": 1500,
    "packet_cycles": 3,
    "branch_cycles": 5,
    "vector_latency_packets": 3,
    "vector_to_scalar_cycles": 48,
    "scatter_lanes_per_cycle": 1.25,
    "ddr_gb_per_s": 40,
    "ddr_latency_cycles": 400,
    "l2_kib": 1536,
    "atomic_cycles": 45,
    "service_cycles": 260,
    "wake_cycles": 1200,
    "copy_bytes_per_cycle": 9,
    "libm_cycles": 95,
    "hmx_tile_cycles": 11,
    "hmx_integer_cycles": 3,
    "vtcm_bytes_per_cycle": 600,
}
ON_HMX = {"fp16", "integers", "bias_banks", "reloads", "subnormals", "infinities", "small_pages", "large_pages"}
IN_FP16 = ON_HMX - {"integers", "bias_banks"}
CHANGED = {
    Quirk.NONE: set(),
    Quirk.NO_HMX: {"hmx", *ON_HMX},
    Quirk.NO_FP16_HMX: IN_FP16,
    Quirk.WRONG_FP16_HMX: IN_FP16,
    Quirk.WRONG_INTEGER_HMX: {"integers"},
    Quirk.ONE_BIAS_BANK: {"integers", "bias_banks"},
    Quirk.STALE_HMX: {"reloads"},
    Quirk.HMX_INFINITIES: {"infinities"},
    Quirk.HMX_FLUSHES_SUBNORMALS: {"subnormals"},
    Quirk.OTHER_QFLOAT: {"qfloat"},
    Quirk.SMALL_PAGES: {"small_pages"},
    Quirk.LARGE_PAGES: {"large_pages"},
    Quirk.ORDERED_DMA: {"dma_order"},
    Quirk.EARLY_DONE_BITS: {"done_bits"},
}
HARMFUL = Quirk.HMX_FLUSHES_SUBNORMALS | Quirk.OTHER_QFLOAT | Quirk.SMALL_PAGES | Quirk.EARLY_DONE_BITS


@cache
def libraries():
    return build_libraries(Target(ARCHS["v79"], "sim"))


def test_every_assumed_parameter_and_every_quirk_is_covered():
    assumed = {name for a in ARCHS.values() for name, e in entries(a).items() if e["source"].startswith("assumed")}
    assert assumed < MEASURES.keys() == OTHER_CHIP.keys()
    assert CHANGED.keys() == {Quirk.NONE, *Quirk}


@pytest.mark.slow
@pytest.mark.parametrize("quirk", CHANGED, ids=lambda quirk: quirk.name)
def test_it_reports_each_fact_that_is_changed_and_no_other(quirk):
    changed = libraries().with_quirks(quirk)
    findings = [try_fact(fact, changed.main, changed.reference) for fact in FACTS]
    assert {f.fact.name for f in findings if f.answer != f.fact.emulated} == CHANGED[quirk]
    assert any(f.is_harmful for f in findings) == bool(quirk & HARMFUL)


@pytest.mark.slow
@pytest.mark.parametrize(("arch", "given"), [("v79", {}), ("v79", OTHER_CHIP), ("v73", {})])
def test_it_recovers_the_simulators_timing(tmp_path, arch, given):
    file = tmp_path / "given.toml"
    file.write_text("".join(f"{name} = {value}\n" for name, value in given.items()))
    done = kernelgen("probe", "--on", "sim", "--arch", arch, "--timing", file, "--out", tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    found = dict(with_timing(ARCHS[arch], tmp_path / f"timing-{arch}.toml").own_timing)
    wanted = parameters(ARCHS[arch]) | given
    assert found == pytest.approx({name: wanted[name] for name in MEASURES}, rel=0.1)


@pytest.mark.slow
def test_on_a_device_it_outlives_crashes_and_keeps_an_earlier_report(phone):
    phone.runs(libraries().with_quirks(Quirk.SMALL_PAGES).main.image)
    phone.log.write_text("Bad VA\n")
    (earlier := phone.root / "probe-v79.txt").write_text("another phone's")
    done = kernelgen("probe", cwd=phone.root)
    assert done.returncode == 1, done.stderr
    report = (phone.root / "probe-v79-2.txt").read_text()
    assert [line.split("  ")[0] for line in report.splitlines() if "FAILED" in line] == [FACTS[8].question]
    assert ("Bad VA" in report, "SERIAL" in report, earlier.read_text()) == (True, False, "another phone's")
    measured = tomllib.loads((phone.root / "timing-v79-2.toml").read_text())
    assert measured["wake_cycles"] == {"value": pytest.approx(500, rel=0.1), "source": "measured by kernelgen probe"}


@pytest.mark.slow
def test_bench_and_tune_take_a_timing_file(tmp_path):
    (file := tmp_path / "timing.toml").write_text("[ddr_gb_per_s]\nvalue = 6.23\n")
    usual, slow = (
        json.loads(kernelgen("bench", "rms_norm", "--cases", "512 x", "--json", *options).stdout)[0]
        for options in ((), ("--timing", file))
    )
    assert slow["kernelgen"]["cycles"] > 5 * usual["kernelgen"]["cycles"]
    assert kernelgen("new", "own", "--specs", specs := tmp_path / "specs").returncode == 0
    assert kernelgen("tune", "--specs", specs, "--timing", file).returncode == 0


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("wake_cycle = 3", 'wake_cycle: unknown key "wake_cycle". Did you mean "wake_cycles"'),
        ("packet_cycles = 0", "packet_cycles.value: must be within 1000 times"),
        ("[l2_kib]\nvalue = nan", "l2_kib.value: must be within"),
        ('core_mhz = "fast"', "core_mhz.value: must be a number"),
        ('arch = "v73"', "arch: this is for v73, and not v79"),
    ],
)
def test_a_bad_timing_file_names_the_field(tmp_path, text, cause):
    (file := tmp_path / "timing.toml").write_text(text)
    with pytest.raises(SpecError, match=f"timing.toml:.: {cause}"):
        with_timing(ARCHS["v79"], file)
