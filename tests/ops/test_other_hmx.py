"""What is not known about HMX must not change a result."""

from dataclasses import replace

import numpy as np
import pytest
from harness import image, probe_image, run_probe, spec_of

from kernelgen.references.attention import flash_attn_ext
from kernelgen.run.call import bind
from kernelgen.run.device import Device
from kernelgen.run.link import Quirk
from kernelgen.verify import cases_of
from kernelgen.verify.attention import Shape
from kernelgen.verify.matmul import Product
from kernelgen.verify.rule import judge

SQUARE = """#include "op.h"
#include "tiles.h"
status dispatch(const struct op *op) {
    struct dma *dma = &op->pool->workers[0].dma;
    uint8_t *tile = op->vtcm, *out = tile + TILE_BYTES, *bias = out + TILE_BYTES;
    vtcm_declare(tile, 3 * TILE_BYTES, "all");
    store_diagonal(tile, splat_u16((uint16_t)op->opcode));
    store_bias(bias, splat_u32(0x0400));
    hmx_queue_lock(op->hmx);
    hmx_wait(op->hmx, hmx_submit(op->hmx, &(struct hmx_job){
        .activations = tile, .weights = tile, .bias = bias, .out = out, .rows = 1, .columns = 1, .depth = 1}));
    dma_wait(dma, dma_store(dma, out, op->src[0]->data, dma_run(4)));
    return HTP_STATUS_OK;
}
"""


def device_with(op, quirks=Quirk.NONE, vtcm=8 << 20):
    return Device(replace(image(op), quirks=quirks), 4, vtcm)


def solve(device, op, problem):
    """Returns the number of HMX's multiplies."""
    call = bind(spec_of(op), problem.tensors, problem.keywords)
    result, counts = device.run(call)
    assert judge(call.out.holding(result[0]), problem).error is None
    return counts["hmx_tiles"]


def test_by_default_hmx_takes_an_infinity_for_a_number_and_saturates():
    assert list(run_probe(probe_image(SQUARE), 0x7C00)[:4].view(np.uint16)) == [0x7FFF, 0]


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("op", ["flash_attn_ext", "mul_mat", "conv_2d_direct", "lightning_indexer", "gated_delta_net"])
def test_special_values_are_right_if_hmx_has_infinities_too(op):
    device = device_with(op, Quirk.HMX_INFINITIES)
    cases = [c for c in cases_of(spec_of(op)) if any(w in c.name for w in ("NaN", "infinit", "finite", "beyond"))]
    assert sum(solve(device, op, case.make(np.random.default_rng(0))) for case in cases) > 0
    device.close()


def test_a_query_that_overflows_once_it_is_scaled_is_not_multiplied_on_hmx(rng):
    problem, device = Shape(rows=40, keys=64)(rng), device_with("flash_attn_ext")
    q, k, *rest = problem.tensors
    scaled = replace(problem, tensors=(q * 2**13, k, *rest))
    k *= np.float16(2**-13)
    exact = flash_attn_ext(*(t.astype(np.float64) for t in scaled.tensors), scale=problem.keywords["scale"])
    solve(device, "flash_attn_ext", replace(scaled, want=exact))
    device.close()


@pytest.mark.parametrize("op", ["gated_delta_net", "ssm_scan"])
def test_scans_leave_an_hmx_that_cannot_load_what_it_just_stored(op):
    usual, stale = device_with(op), device_with(op, Quirk.STALE_HMX)
    assert "cannot load a tile straight after storing it" in stale.link.take_log()
    problems = (case.make(np.random.default_rng(0)) for case in cases_of(spec_of(op)))
    assert solve(stale, op, next(problem for problem in problems if solve(usual, op, problem))) == 0
    usual.close()
    stale.close()


@pytest.mark.parametrize(
    ("quirk", "on_hmx"), [(Quirk.STALE_HMX, True), (Quirk.WRONG_FP16_HMX | Quirk.WRONG_INTEGER_HMX, False)]
)
def test_matmul_on_a_chip_with_4_mib_and_a_lesser_hmx(rng, quirk, on_hmx):
    device = device_with("mul_mat", quirk, 4 << 20)
    assert (solve(device, "mul_mat", Product(96, 256, 40)(rng)) > 0) == on_hmx
    device.close()
