"""Our ggml backend, in a small program and in llama.cpp's tests."""

import csv
import json
import re
import subprocess
from functools import cache

import numpy as np
import pytest
from ggml_tests import accepted_by, run_tests, sample_of
from harness import ROOT, kernelgen

from kernelgen.build.backend import backend_library, find_ggml
from kernelgen.build.cache import cached, contents, digest, run_tool
from kernelgen.build.host import compiler
from kernelgen.catalogue import load_specs
from kernelgen.llama.environment import NO_DEVICES, host_environment
from kernelgen.llama.source import OLDER_LLAMA, find_source, source_of
from kernelgen.llama.tools import build_target
from kernelgen.render.backend import generate_both
from kernelgen.run.images import build_image
from kernelgen.target.arch import ARCHS
from kernelgen.target.formats import FORMATS

pytestmark = pytest.mark.slow

V79, PROBE = ARCHS["v79"], ROOT / "tests/ggml/probe.c"


@cache
def program(command):
    source = find_source()
    libraries = build_target(source, "ggml")
    links = [f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-lggml", "-lggml-cpu", "-lggml-base", "-lm"]

    def make(out):
        run_tool([*command, "-O1", f"-I{source}/ggml/include", PROBE, *links, "-o", out / "probe"])

    return cached("programs", digest(contents([PROBE]), command, links), make) / "probe"


@cache
def backend(command):
    """It is built by the compiler of the moment."""
    return backend_library(generate_both(load_specs(), V79), find_ggml(find_source()))


@pytest.fixture(scope="module")
def device():
    return host_environment(build_image(load_specs(), V79, "emu")) | {"GGML_HEXAGON_DEVICES": NO_DEVICES}


def probe(device, *arguments, **settings):
    environment = device | {"GGML_BACKEND_PATH": str(backend(compiler())), "KERNELGEN_LOG": "1"} | settings
    done = subprocess.run([program(compiler()), *map(str, arguments)], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr[-3000:]
    return done


def test_it_finds_the_chip_even_beside_llama_cpps_own_backend(device):
    assert probe(device, "devices", GGML_HEXAGON_DEVICES="1").stdout == "Hexagon v79\n"
    assert probe(device, "devices", KERNELGEN_NPUS="2").stdout == "Hexagon v79, a group of 2\n"


def test_without_an_npu_the_program_runs_on(device):
    assert probe(device, "devices", LD_LIBRARY_PATH="").stdout == "only the CPU\n"


def test_the_halves_of_two_builds_refuse_each_other(device):
    other = host_environment(build_image(load_specs()[:1], V79, "emu"))
    done = probe(device, "devices", KERNELGEN_DEVICE_1=other["KERNELGEN_DEVICE_1"])
    assert done.stdout == "only the CPU\n"
    assert "are not from one build" in done.stderr


def test_weights_of_every_type_are_multiplied_read_back_and_written_in_parts(device):
    probe(device, "weights", "f32", "f16", "bf16", *FORMATS)


def test_weights_are_requantised_unless_a_node_or_the_setting_says_no(device):
    usual, precise = map(float, probe(device, "precision").stdout.split())
    assert precise < 1e-6 < usual < 1e-4
    assert list(map(float, probe(device, "precision", KERNELGEN_INTEGER_HMX="0").stdout.split())) == [precise] * 2


@pytest.mark.parametrize("npus", ["1", "2"])
def test_a_failed_batch_is_a_failed_graph_and_a_graph_is_planned_once(device, npus):
    log = probe(device, "failure", KERNELGEN_NPUS=npus).stderr
    assert "a batch failed" in log
    assert re.findall(r"plan (\d+) has", log) == ["1"]


def test_a_model_may_be_larger_than_the_address_space(device):
    log = probe(device, "large", KERNELGEN_ADDRESS_MIB="16").stderr
    assert int(re.search(r"in (\d+) batches", log)[1]) >= 3


def test_a_callback_finds_the_sources_of_its_node_in_memory(device):
    assert "is handed over in VTCM" in probe(device, "callback").stderr


@pytest.mark.parametrize(("npus", "seeds"), [("1", (0, 600)), ("2", (600, 300))])
def test_random_graphs_agree_with_the_cpu_under_asan(device, monkeypatch, npus, seeds):
    monkeypatch.setenv("KERNELGEN_SANITIZE", "address,undefined")
    log = probe(device, "fuzz", *seeds, KERNELGEN_NPUS=npus).stderr
    assert "SILU_BACK" in log
    fused = "mul_mat rms_norm_mul sigmoid_glu normed_swiglu normed_qkv mul_mat_gelu norm_mul_add add_four"
    assert set(re.findall(r"(\w+) matches", log)) >= set(fused.split())
    assert ("is handed over in VTCM" in log) == (npus == "1")
    assert "something else reads one of its inner values" in log


@pytest.fixture(scope="module")
def accepted():
    return accepted_by("kernelgen")


def test_it_accepts_all_that_the_pinned_host_does(accepted):
    assert {
        op: lacking for op, cases in accepted_by("llama.cpp").items() if (lacking := set(cases) - set(accepted[op]))
    } == {}
    assert f"{sum(map(len, accepted.values())):,}" in (ROOT / "docs/ggml.md").read_text()


def test_a_seeded_sample_of_every_op_passes(accepted):
    sample = {parameters for op, cases in accepted.items() for parameters in sample_of(cases, f"{op} NPU0")}
    passed = set()
    for some in np.array_split(sorted(sample), 5):  # std::regex limits the size of a pattern.
        pattern = f"^({'|'.join(map(re.escape, some))})$"
        passed |= set(re.findall(r"(\w+)\(.*\): \S*OK", run_tests("test", "-p", pattern, host="kernelgen")))
    assert passed >= set(accepted)


def test_copies_into_blocks_give_the_cpus_own_codes():
    """Values of 16 bits often tie, and ggml allows only a few other codes in a tensor."""
    assert "OK" in run_tests("test", "-o", "CPY", "-p", "type_dst=(q[458]_[01]|iq4_nl|mxfp4)", host="kernelgen")


OWN_SPECS = {
    "normed": 'extends = "rms_norm"\n[replaces]\nout = "rms_norm(a, eps=eps)"',
    "gradient": """schedule = "map"
        tensors.dy = { shape = ["R", "C"], dtype = "f32" }
        tensors.x = { shape = ["R", "C"], dtype = "f32" }
        tensors.out = { shape = ["R", "C"], dtype = "f32" }
        formula.out = "dy * sigmoid(x) * (1 + x * (1 - sigmoid(x)))"
        replaces.out = "silu_back(dy, x)"
    """,
    "gated": """schedule = "matmul"
        tensors.gate = { shape = ["M", "K"], dtype = "q4_0", weights = true }
        tensors.up = { shape = ["M", "K"], dtype = "q4_0", weights = true }
        tensors.x = { shape = ["N", "K"], dtype = "f32" }
        tensors.out = { shape = ["N", "M"], dtype = "f32" }
        formula.out = "silu(dot(x, gate)) * dot(x, up)"
        replaces.out = "swiglu_split(mul_mat(gate, x), mul_mat(up, x))"
    """,
}


def test_users_specs_override_a_kernel_serve_a_new_op_and_fuse(tmp_path):
    for name, text in OWN_SPECS.items():
        (tmp_path / f"{name}.toml").write_text(f'format = 1\nname = "{name}"\n{text}')
    options = ("--specs", tmp_path, "--report", tmp_path / "report.json")
    pattern = r"^type=f32,ne=.64,5,4,3.|type=q4_0,glu_op=2,m=1,n=32,k=256,.*use_id=0,.*with_bias=0,with_gate=1"
    run_tests("test", "-o", "RMS_NORM,SILU_BACK,MUL_MAT.*FUSION", "-p", pattern, host="kernelgen", options=options)
    ran = {op for batch in json.loads((tmp_path / "report.json").read_text()) for op in batch["ops"]}
    assert ran >= set(OWN_SPECS)
    assert "rms_norm" not in ran


def test_cmake_alone_builds_it(tmp_path, device):
    run_tool(
        [
            "cmake",
            "-S",
            ROOT / "generated/v79/ggml",
            "-B",
            tmp_path,
            f"-DGGML_SOURCE={find_source()}",
            "-DCMAKE_BUILD_TYPE=Debug",
        ]
    )
    run_tool(["cmake", "--build", tmp_path])
    probe(device, "weights", "q4_0", GGML_BACKEND_PATH=str(tmp_path / "libggml-kernelgen.so"))


def test_build_writes_both_halves(tmp_path):
    done = kernelgen("build", "--ops", "rms_norm_mul", "--ggml", find_source(), "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    assert {file.name for file in tmp_path.iterdir()} == {V79.library, "libkernelgen-v79.so", "libggml-kernelgen.so"}


@pytest.mark.long
def test_an_older_llama_cpp_passes_a_sample():
    options = ("--llama-cpp", source_of(OLDER_LLAMA))
    rows = csv.reader(run_tests("support", "--output", "csv", host="kernelgen", options=options).splitlines())
    cases = {row[1]: row[2] for row in reversed(list(rows)) if row[:1] == ["NPU0"] and row[4] == "1"}
    pattern = f"^({'|'.join(map(re.escape, cases.values()))})$"
    printed = run_tests("test", "-p", pattern, host="kernelgen", options=options)
    assert set(re.findall(r"(\w+)\(.*\): \S*OK", printed)) >= set(cases)
    assert len(cases) > 70
