/* Each opcode breaks one of the strict rules, in the order of test_strict_rules.py. 0 breaks none. */
#include "op.h"
#include "tiles.h"

static _Alignas(TILE_BYTES) uint8_t ddr[TILE_BYTES];

static void multiply(struct worker *worker, const uint8_t *tile, const uint8_t *bias, uint8_t *out) {
    struct hmx_job job = {.activations = tile, .weights = tile, .bias = bias, .out = out, .rows = 1, .columns = 1, .depth = 1};
    hmx_wait(worker->hmx, hmx_submit(worker->hmx, &job));
}

status dispatch(const struct op *op) {
    struct worker *worker = &op->pool->workers[0];
    struct vtcm_cursor cursor = {op->vtcm, 0};
    uint8_t *full = vtcm_carve(&cursor, TILE_BYTES, TILE_BYTES, "full");
    uint8_t *fresh = vtcm_carve(&cursor, TILE_BYTES, TILE_BYTES, "fresh");
    uint8_t *volatile misaligned = full + 4;
    ddr_address far = op->src[0]->data;
    dma_wait(&worker->dma, dma_fetch(&worker->dma, full, far, dma_run(TILE_BYTES)));
    hmx_queue_lock(op->hmx);
    switch (op->opcode) {
    case 0: multiply(worker, full, full, fresh); break;
    case 1: hvx_store(fresh, hvx_load(misaligned)); break;
    case 2: hvx_store(misaligned, Q6_V_vzero()); break;
    case 3: multiply(worker, ddr, full, fresh); break;
    case 4: multiply(worker, full + 128, full, fresh); break;
    case 5: hmx_clear(); break;
    case 6: Q6_vgather_ARMVw(fresh, chip_address(op->pool), 127, Q6_V_vzero()); break;
    case 7: Q6_vscatter_RMVwV(chip_address(op->pool), 127, Q6_V_vzero(), Q6_V_vzero()); break;
    case 8: dma_fetch(&worker->dma, full, far, dma_run(128)), hvx_store(fresh, hvx_load(full)); break;
    case 9: dma_fetch(&worker->dma, full, far, dma_run(128)), hvx_store(full, Q6_V_vzero()); break;
    case 10: dma_store(&worker->dma, full, far, dma_run(128)), hvx_store(full, Q6_V_vzero()); break;
    case 11: hvx_store(full + TILE_BYTES, Q6_V_vzero()); break;
    case 12: hvx_store(fresh, hvx_load(full + TILE_BYTES)); break;
    case 13: dma_fetch(&worker->dma, fresh, far, dma_run(TILE_BYTES + 1)); break;
    case 14: hvx_store(full, hvx_load(fresh)); break;
    case 15: dma_store(&worker->dma, fresh, far, dma_run(128)); break;
    case 16: vtcm_declare(full + 128, 128, "second"); break;
    case 17: dma_fetch(&worker->dma, full, far + 65536 - 64, dma_run(128)); break;
    }
    dma_drain(&worker->dma);
    return HTP_STATUS_OK;
}
