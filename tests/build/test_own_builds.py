"""Libraries for a user's own ops, model and project."""

import json
import subprocess
import sys

import gguf
import numpy as np
import pytest
from harness import ROOT, kernelgen


@pytest.mark.long
def test_a_library_for_one_model_has_only_its_weight_types(tmp_path):
    model, q5_1 = tmp_path / "a model.gguf", gguf.GGMLQuantizationType.Q5_1
    writer = gguf.GGUFWriter(model, "llama")
    writer.add_tensor("blk.0.ffn_up.weight", gguf.quants.quantize(np.ones((32, 64), np.float32), q5_1), raw_dtype=q5_1)
    for step in (writer.write_header_to_file, writer.write_kv_data_to_file, writer.write_tensors_to_file, writer.close):
        step()
    sizes = []
    for options in ((), ("--model", model)):
        done = kernelgen("build", "--ops", "mul_mat,get_rows", "--out", tmp_path, *options)
        assert done.returncode == 0, done.stdout + done.stderr
        sizes.append((tmp_path / "libggml-htp-v79.so").stat().st_size)
    assert "q5_1" in done.stdout
    assert sizes[1] < 0.8 * sizes[0]
    model.write_text("not a model")
    done = kernelgen("build", "--model", model)
    assert (done.returncode, "cannot be read as GGUF" in done.stderr) == (2, True)


@pytest.mark.long
def test_the_c_example_builds_with_cmake_and_sends_its_batch(tmp_path):
    command = f"-DKERNELGEN_COMMAND={sys.executable};-m;kernelgen"
    for step in (["-S", ROOT / "examples/client", "-B", tmp_path, command], ["--build", tmp_path]):
        subprocess.run(["cmake", *step], check=True)
    assert (tmp_path / "my_ops/libggml-htp-v79.so").exists()
    done = kernelgen("exec", "--specs", ROOT / "examples/specs", "--ops", "leaky_gate", tmp_path / "send_batch")
    assert (done.returncode, "the greatest error" in done.stdout) == (0, True), done.stderr


@pytest.fixture
def own(tmp_path):
    assert kernelgen("new", "steps", "--specs", tmp_path, "--schedule", "sweep").returncode == 0
    return tmp_path


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def test_a_wrong_template_shows_the_smallest_failing_case_and_how_to_repeat_it(own):
    edit(own / "steps.c.j2", "ieee_sub(", "ieee_add(")
    done = kernelgen("verify", "steps", "--specs", own)
    assert done.returncode == 1
    assert "The smallest failing case is steps, a=f32 out=f32 C=2 R=33: worst at [" in done.stdout
    assert "To repeat it: kernelgen verify steps" in done.stdout


@pytest.mark.parametrize("gradual", ["true", "false"])
def test_a_tile_that_never_fits_stops_shrinking(own, gradual):
    spec = own / "steps.toml"
    edit(spec, "[tiling]", f"[tiling]\nSPARE = {{ start = 96, multiple = 32, gradual = {gradual} }}")
    edit(spec, "[vtcm]", '[vtcm]\nspare = "SPARE * 1048576"')
    edit(spec, "shrink = [", 'shrink = ["SPARE > 0", ')
    for command in ("explain", "verify"):
        done = kernelgen(command, "steps", "--specs", own)
        assert done.returncode and "the smallest tile needs" in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("steps.c.j2", "sweep.lane()", "sweep.line()", "steps.c.j2:2: "),
        ("steps.c.j2", "sweep.lane()", "plan.__class__.__init__.__globals__", "unsafe"),
        ("steps.py", "np.diff", "np.dif", "steps.py:6: AttributeError"),
        ("steps.py", "def reference", "def other", 'must define the function "reference"'),
        ("steps.toml", '"steps.py"', '"gone.py"', "steps.toml:6: reference: there is no file"),
    ],
)
def test_a_mistake_in_own_files_is_reported_with_its_place(own, file, old, new, message):
    edit(own / file, old, new)
    done = kernelgen("verify", "steps", "--specs", own)
    assert (done.returncode, "Traceback" in done.stderr) == (2, False)
    assert message in done.stderr


@pytest.mark.long
def test_tune_saves_a_winner_that_generate_reads(own):
    edit(own / "steps.toml", "ROWS = [8, 2, 32]", "ROWS = [512, 8]")
    (result,) = json.loads(kernelgen("tune", "--specs", own, "--json").stdout)
    assert (result["knobs"], result["speedup"] > 1) == ({"ROWS": 8}, True)
    assert kernelgen("generate", "--specs", own, "--ops", "steps", "--out", own / "c").returncode == 0
    assert "8 /* ROWS */" in (own / "c/ops/steps.c").read_text()
    (own / "tuned.json").write_text("[1]")
    assert "tuned.json: must give" in kernelgen("list", "--specs", own).stderr
