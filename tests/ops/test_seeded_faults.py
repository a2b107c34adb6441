"""`verify` must notice a fault in a template."""

import pytest
from harness import faulty_image, spec_of

from kernelgen.verify import cases_of, verify

FAULTS = {
    "a dropped rescale": ("f32_blend(total->sum, w.of_old,", "f32_blend(total->sum, splat_f32(1),", "worst at"),
    "a swapped tile index": ("transpose_words(out, out + run,", "transpose_words(out + run, out,", "worst at"),
    "a missing DMA wait": ("dma_wait(&unit->worker->dma, block->v_ticket);", "", "before the wait"),
    "a dropped low part": ("F16_LOW_TO_HIGH = 0x1400", "F16_LOW_TO_HIGH = 0", "worst at"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_seeded_fault_fails_verify(fault):
    (old, new, symptom), spec = FAULTS[fault], spec_of("flash_attn_ext")
    image = faulty_image([spec.name], "ops/flash_attn_ext.c", old, new)
    results = verify(image, [spec], [(spec, case) for case in cases_of(spec)])
    assert any(symptom in result.error for result in results if not result.passed)
