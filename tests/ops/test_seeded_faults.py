"""`verify` must notice a fault in a template."""

import jinja2
import pytest
from harness import spec_of

from kernelgen import render
from kernelgen.arch import ARCHS
from kernelgen.locations import TEMPLATES
from kernelgen.run.images import build_image
from kernelgen.verify import cases_of, verify

FAULTS = {
    "a dropped rescale": ("hmx.c.j2", "* pitch), weights.of_old)", "* pitch), splat_f32(1))", "worst at"),
    "a swapped tile index": (
        "hmx.c.j2",
        "transpose_words(out, out + run,",
        "transpose_words(out + run, out,",
        "worst at",
    ),
    "a missing DMA wait": ("stream.c.j2", "dma_wait(&unit->worker->dma, block->v_ticket);", "", "before the wait"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_seeded_fault_fails_verify(fault, monkeypatch):
    file, old, new, symptom = FAULTS[fault]
    name, spec = f"ops/attention/{file}", spec_of("flash_attn_ext")
    text = (TEMPLATES / name).read_text()
    assert text.count(old) == 1
    loaders = [jinja2.DictLoader({name: text.replace(old, new)}), jinja2.FileSystemLoader(TEMPLATES)]
    faulty = render._environment().overlay(loader=jinja2.ChoiceLoader(loaders), cache_size=0)
    monkeypatch.setattr(render, "_environment", lambda: faulty)
    results = verify(build_image([spec], ARCHS["v79"], "emu"), [spec], [(spec, case) for case in cases_of(spec)])
    assert any(symptom in result.error for result in results if not result.passed)
