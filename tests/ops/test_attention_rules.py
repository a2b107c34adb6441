"""Attention with a `keep` formula."""

import numpy as np
import pytest
from harness import ROOT

import kernelgen
from kernelgen.arch import ARCHS
from kernelgen.run.images import build_image
from kernelgen.run.npu import Npu
from kernelgen.spec.load import load_specs, select
from kernelgen.verify import cases_of, verify

EXAMPLES = select(load_specs(ROOT / "examples/specs"), ["sliding_window", "prefix_attention", "distance_bias"])
RULES = {
    "chunks": "floor(row / 48) == floor(col / 48)",
    "stripes": "(col % 7 < 3 + head) * (abs(row - col) < w * 100)",
    "mixed": "where(head > 1, col // 64 % 2 == 0, sqrt(col) < 7.5 + row / 3)",
    "ends": "col < 4 or (cols - col)**2 <= 10000",
}


def with_rules(folder, rules):
    for name, rule in rules.items():
        text = f'format = 1\nname = "{name}"\nextends = "flash_attn_ext"\n'
        text += f'scalars.w = "f32"\nverify.w = 0.5\nformula.keep = "{rule}"'
        (folder / f"{name}.toml").write_text(text)
    return select(load_specs(folder), list(rules))


def failures(specs, arch, on, named=""):
    work = [(spec, case) for spec in specs for case in cases_of(spec) if named in case.name and "128k" not in case.name]
    return [result for result in verify(build_image(specs, ARCHS[arch], on), specs, work) if not result.passed]


@pytest.mark.parametrize("on", ["emu", "sim"])
def test_the_examples_are_short_and_verify(on):
    assert all(len(spec.file.read_text().splitlines()) < 15 for spec in EXAMPLES)
    assert failures(EXAMPLES, "v79", on) == []


@pytest.mark.parametrize("arch", ["v73", "v79"])
def test_indices_are_exact_in_any_rule(tmp_path, arch):
    assert failures(with_rules(tmp_path, RULES), arch, "emu", "causal") == []


@pytest.mark.parametrize("backend", ["hmx", "hvx"])
def test_what_is_ruled_out_is_never_fetched(tmp_path, backend):
    specs, moved = with_rules(tmp_path, {"ends": RULES["ends"]}), []
    with Npu(specs, build_image(specs, ARCHS["v79"], "emu"), 3, 8 << 20) as npu:
        for keys in (1024, 65536):
            k = np.ones((1, keys, 64), np.float16)
            k[:, 4:-100] = np.nan
            assert np.allclose(
                npu.run("ends", np.ones((1, 64, 64), np.float32), k, k, w=0, backend=backend), 1, atol=2e-3
            )
            moved.append(npu.stats.dma_bytes)
    assert moved[0] == moved[1]


@pytest.mark.parametrize(
    ("rule", "message"), [("score > 0", "cannot depend on score"), ("sum(col) > 0", "needs schedule")]
)
def test_a_rule_that_cannot_be_had_is_refused(tmp_path, rule, message):
    with pytest.raises(kernelgen.SpecError, match=message):
        with_rules(tmp_path, {"bad": rule})
