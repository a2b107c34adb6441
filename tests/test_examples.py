import subprocess
import sys

import pytest
from harness import ROOT


@pytest.mark.slow
def test_smollm2_attention_meets_the_bound_in_every_layer():
    done = subprocess.run([sys.executable, ROOT / "examples/smollm2_attention.py"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert len(done.stdout.splitlines()) == 30 + 3


@pytest.mark.slow
@pytest.mark.first
def test_smollm2_runs_in_llama_cpp():
    command = [sys.executable, ROOT / "examples/smollm2_llama.py", "--formats", "Q4_0", "--splits", "row", "tensor"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.long
def test_attention_variants_prints_both_tables():
    command = [sys.executable, ROOT / "examples/attention_variants.py", "--histories", "256"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert [line.split()[0] for line in done.stdout.splitlines() if line[:7].strip().isdigit()] == ["256", "256"]


@pytest.mark.parametrize("splits", [pytest.param(0, marks=pytest.mark.slow), pytest.param(3, marks=pytest.mark.long)])
def test_pythia_strays_at_most_twice_as_far_as_on_the_cpu(splits):
    command = [sys.executable, ROOT / "examples/model_accuracy.py", "--models", "pythia", *["--splits"] * bool(splits)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    settings = [line.split()[1] for line in done.stdout.splitlines() if "backend" in line]
    assert settings == ["on"] * (1 + splits) + ["off"] * (1 + splits)


@pytest.mark.parametrize(
    "options",
    [
        pytest.param("--models 135M --formats Q4_0 --tokens 128 --singly 16", marks=pytest.mark.slow),
        pytest.param("", marks=pytest.mark.long),
    ],
)
def test_quantised_models_stray_no_further_than_on_the_cpu(options):
    command = [sys.executable, ROOT / "examples/quantised_accuracy.py", *options.split()]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    in_fp16, in_integers = next(line.split()[3:5] for line in done.stdout.splitlines() if line.startswith("135M"))
    assert float(in_integers) > float(in_fp16)


@pytest.mark.long
def test_whisper_cpp_gives_the_same_words():
    done = subprocess.run([sys.executable, ROOT / "examples/whisper_cpp.py"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
