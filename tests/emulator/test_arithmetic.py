"""qfloat and HMX behave as their sources say, and not as IEEE would."""

import numpy as np
import pytest
from harness import probe_image, run_probe

from kernelgen.errors import BuildError

SOURCE = """
#include "op.h"
#include "tiles.h"

status dispatch(const struct op *op) {
    uint8_t *data = chip_pointer((uint32_t)op->src[0]->data);
    struct worker *worker = &op->pool->workers[0];
    struct vtcm_cursor cursor = {op->vtcm, 0};
    uint8_t *tiles = vtcm_carve(&cursor, 4 * TILE_BYTES, TILE_BYTES, "tiles");
    HVX_Vector a = load_at(data, 0), b = load_at(data, 1);
    if (op->opcode == 0) {
        store_at(data, 0, f32_add(a, b));
        store_at(data, 1, f32_mul(a, b));
    } else if (op->opcode == 1) {
        store_at(data, 0, Q6_Vhf_equals_Vqf16(Q6_Vqf16_vmpy_VhfVhf(a, b)));
    } else {
        struct hmx_job job = {.activations = tiles, .weights = tiles + TILE_BYTES, .bias = tiles + 2 * TILE_BYTES,
                              .out = tiles + 3 * TILE_BYTES, .rows = 1, .columns = 1, .depth = 1};
        dma_wait(&worker->dma, dma_fetch(&worker->dma, tiles, op->src[0]->data, dma_run(3 * TILE_BYTES)));
        hmx_queue_lock(op->hmx);
        hmx_wait(worker->hmx, hmx_submit(worker->hmx, &job));
        dma_wait(&worker->dma, dma_store(&worker->dma, job.out, op->src[0]->data, dma_run(TILE_BYTES)));
    }
    return HTP_STATUS_OK;
}
"""


def add_and_multiply(arch, operands):
    return run_probe(probe_image(SOURCE, arch), 0, operands.tobytes())[:256].view(np.float32).reshape(2, 32)


@pytest.mark.parametrize("arch", ["v73", "v79"])
def test_qf32_is_within_a_few_units_of_its_larger_operand(arch, rng):
    a, b = operands = rng.normal(size=(2, 32)).astype(np.float32)
    total, product = add_and_multiply(arch, operands)
    assert (np.abs(total - (a + b.astype(np.float64))) <= 2**-21 * np.abs(operands).max(axis=0)).all()
    assert product == pytest.approx(a * b.astype(np.float64), rel=2**-21)


def test_before_v79_qfloat_rounds_to_odd_so_exact_sums_are_not():
    operands = np.repeat(np.float32([[1.25], [0.25]]), 32, axis=1)
    assert (add_and_multiply("v79", operands)[0] == 1.5).all()
    assert (add_and_multiply("v75", operands)[0] != 1.5).all()


def test_v81_subtracts_a_qfloat_from_an_ieee_value():
    lines = "v0 = vmem(%0+#0)\\n v1 = vmem(%0+#1)\\n v2.qf32 = vmpy(v1.sf,v1.sf)\\n"
    lines += "v3.qf32 = vsub(v0.sf,v2.qf32)\\n v4.sf = v3.qf32\\n vmem(%0+#0) = v4"
    assembly = f'__asm__ volatile("{lines}" : : "r"(data) : "v0", "v1", "v2", "v3", "v4", "memory");'
    source, operands = SOURCE.replace("store_at(data, 0, f32_add(a, b));", assembly), np.float32([10, 3]).repeat(32)
    assert (run_probe(probe_image(source, "v81", "sim"), 0, operands.tobytes())[:128].view(np.float32) == 1).all()


def test_qf16_loses_a_product_far_below_the_normal_range():
    operands = np.repeat(np.float16([[2**-10], [2**-10]]), 64, axis=1)
    assert (operands[0] * operands[1]).all()
    assert not run_probe(probe_image(SOURCE), 1, operands.tobytes())[:128].any()


def test_hmx_multiplies_interleaved_tiles_and_applies_scale_and_bias(rng):
    a, w = rng.integers(-4, 5, (2, 32, 32)).astype(np.float16)
    scale, offset = 2.0 ** rng.integers(-2, 2, 32), rng.integers(-3, 4, 32)
    bias = np.zeros((64, 2), np.float16)
    bias[:32, 0], bias[:32, 1] = scale, offset
    data = b"".join(m.reshape(16, 2, 32).swapaxes(1, 2).tobytes() for m in (a, w)) + bias.tobytes()
    tile = run_probe(probe_image(SOURCE), 2, data)[:2048].view(np.float16)
    assert (tile.reshape(16, 32, 2).swapaxes(1, 2).reshape(32, 32) == a.astype(np.float64) @ w * scale + offset).all()


def test_a_qfloat_cannot_be_stored_as_if_it_were_ieee():
    with pytest.raises(BuildError, match="hvx_qf32"):
        probe_image(SOURCE.replace("f32_mul(a, b)", "product(a, b)"))
