#include "probe.h"

#include "tiles.h"

enum { PROBE_BYTES = 3 * TILE_BYTES + HMX_BIAS_BYTES, F16_TWO = 0x4000 };

/* Twice the identity, times a tile whose elements all differ, raises each one's exponent by one. */
ALWAYS_INLINE HVX_Vector known_weights(uint32_t p) {
    return Q6_Vw_vadd_VwVw(Q6_Vw_vasl_VwR(words_from(p * F32_LANES), 1), splat_u32(0xB8003400 + (p << 22)));
}

void hmx_probe(struct hmx_queue *queue, uint8_t *vtcm, uint32_t vtcm_bytes) {
    if (vtcm_bytes < PROBE_BYTES || !hmx_queue_lock(queue))
        return;
    uint8_t *weights = vtcm + TILE_BYTES, *out = weights + TILE_BYTES, *bias = out + TILE_BYTES;
    vtcm_forget();
    vtcm_declare(vtcm, PROBE_BYTES, "probe");
    store_diagonal(vtcm, splat_u16(F16_TWO));
    store_bias(bias, splat_u32(F16_ONE));
    for (uint32_t p = 0; p < TILE_VECTORS; p++)
        store_at(weights, p, known_weights(p));
    const struct hmx_job job = {
        .activations = vtcm, .weights = weights, .bias = bias, .out = out, .rows = 1, .columns = 1, .depth = 1};
    hmx_wait(queue, hmx_submit(queue, &job));
    HVX_Vector wrong = Q6_V_vzero();
    for (uint32_t p = 0; p < TILE_VECTORS; p++)
        wrong =
            Q6_V_vor_VV(wrong, Q6_V_vxor_VV(load_at(out, p), Q6_Vh_vadd_VhVh(known_weights(p), splat_u16(1 << 10))));
    vtcm_forget();
    queue->verdict = first_word(or_across(wrong)) ? HMX_BROKEN : HMX_PROVEN;
    if (queue->verdict == HMX_BROKEN) {
        LOG_ERROR("HMX failed its known-answer probe, and stays off");
        hmx_queue_unlock(queue);
    }
}
