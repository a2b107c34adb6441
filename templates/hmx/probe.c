#include "probe.h"

#include "integers.h"

enum { LEAST_TILES = 11, F16_TWO = 0x4000, F16_MINUS_ONE = 0xBC00 };

/* All differ, and doubling one raises its exponent by one. */
ALWAYS_INLINE HVX_Vector known_weights(uint32_t p) {
    return Q6_Vw_vadd_VwVw(Q6_Vw_vasl_VwR(words_from(p * F32_LANES), 1), splat_u32(0xB8003400 + (p << 22)));
}

static void store_known_weights(uint8_t *tile) {
    for (uint32_t p = 0; p < TILE_VECTORS; p++)
        store_at(tile, p, known_weights(p));
}

static bool holds_twice_the_weights(const uint8_t *tile) {
    HVX_Vector wrong = Q6_V_vzero();
    for (uint32_t p = 0; p < TILE_VECTORS; p++)
        wrong =
            Q6_V_vor_VV(wrong, Q6_V_vxor_VV(load_at(tile, p), Q6_Vh_vadd_VhVh(known_weights(p), splat_u16(1 << 10))));
    return !first_word(or_across(wrong));
}

static void run(struct hmx_queue *queue, struct hmx_job job) {
    job.rows = job.columns = 1;
    hmx_wait(queue, hmx_submit(queue, &job));
}

/* Each tile of the run adds the known weights or takes them away, which leaves twice them. */
static bool multiplies_runs(struct hmx_queue *queue, uint8_t *tiles, uint32_t depth, const uint8_t *bias) {
    uint8_t *weights = tiles + depth * TILE_BYTES, *out = weights + depth * TILE_BYTES;
    for (uint32_t t = 0; t < depth; t++) {
        const uint16_t first = depth % 2 ? F16_TWO : F16_ONE;
        store_diagonal(tiles + t * TILE_BYTES, splat_u16(t == 0 ? first : t % 2 ? F16_ONE : F16_MINUS_ONE));
        store_known_weights(weights + t * TILE_BYTES);
    }
    run(queue, (struct hmx_job){.activations = tiles, .weights = weights, .bias = bias, .out = out, .depth = depth});
    return holds_twice_the_weights(out);
}

/* The first result is taken from the same product, and the low parts then add twice the weights. */
static bool reloads_results(struct hmx_queue *queue, uint8_t *tiles, const uint8_t *bias) {
    uint8_t *weights = tiles + 2 * TILE_BYTES, *undo = weights + 2 * TILE_BYTES, *out = undo + TILE_BYTES;
    for (uint32_t part = 0; part < 2; part++) {
        store_diagonal(tiles + part * TILE_BYTES, splat_u16(F16_ONE));
        store_known_weights(weights + part * TILE_BYTES);
    }
    store_diagonal(undo, splat_u16(F16_MINUS_ONE));
    store_diagonal(out, Q6_V_vzero());
    run(queue, (struct hmx_job){.kind = HMX_IN_PARTS, .activations = tiles, .weights = weights, .undo = undo,
                                .bias = bias, .out = out, .depth = 1});
    return holds_twice_the_weights(out + TILE_BYTES);
}

/* Each row has one activation in a tile, so its sums are a multiple of one row of the weights. */
ALWAYS_INLINE uint32_t known_activation(uint32_t r) { return 255 - 2 * r; }
ALWAYS_INLINE uint32_t place_of_activation(uint32_t r) { return r % TILE_SIDE; }

ALWAYS_INLINE HVX_Vector known_bytes(uint32_t p) {
    return Q6_Vw_vmpyi_VwRub(Q6_Vw_vadd_VwVw(words_from(p * F32_LANES), splat_u32(0x1F2E3D4C + p * 0x13070B00)),
                             0x4D4D4D4D);
}

static void store_known_integers(uint8_t *activations, uint8_t *weights, uint32_t depth) {
    for (uint32_t p = 0; p < TILE_VECTORS; p++) {
        HVX_Vector rows = Q6_V_vzero();
        for (uint32_t r = 4 * p; r < 4 * p + 4; r++)
            rows = Q6_V_vor_VV(rows, Q6_V_vand_QV(Q6_Q_vcmp_eq_VwVw(word_ramp(), splat_u32(place_of_activation(r))),
                                                  splat_u32(known_activation(r) << r % 4 * 8)));
        for (uint32_t t = 0; t < depth; t++)
            store_at(activations + t * TILE_BYTES, p, rows), store_at(weights + t * TILE_BYTES, p, known_bytes(p));
    }
}

/* Every byte that the kernels take of a sum: all four, or three from bit `shift` on. */
static bool multiplies_integers(struct hmx_queue *queue, uint8_t *tiles, uint32_t depth, uint8_t *bias, uint32_t bytes,
                                uint32_t shift) {
    uint8_t *weights = tiles + depth * TILE_BYTES, *out = weights + depth * TILE_BYTES;
    const HVX_Vector addend = Q6_Vw_vasl_VwR(known_bytes(0), 3);
    store_known_integers(tiles, weights, depth);
    store_integer_biases(bias, bytes, shift, addend);
    run(queue, (struct hmx_job){.kind = bytes == 3 ? HMX_THREE_BYTES : HMX_FOUR_BYTES,
                                .activations = tiles,
                                .weights = weights,
                                .bias = bias,
                                .out = out,
                                .depth = depth});
    HVX_Vector wrong = Q6_V_vzero();
    for (uint32_t i = 0; i < 2 * INTEGER_ROWS; i++) {
        const uint32_t strip = i / INTEGER_ROWS, r = i % INTEGER_ROWS, k = place_of_activation(r);
        const HVX_Vector w = Q6_Vw_vasr_VwR(Q6_Vw_vasl_VwR(known_bytes(8 * strip + k / 4), 24 - k % 4 * 8), 24);
        const HVX_Vector sums = Q6_Vw_vadd_VwVw(addend, Q6_Vw_vmpyie_VwVuh(w, splat_u32(known_activation(r) * depth)));
        for (uint32_t byte = 0; byte < bytes; byte++) {
            const HVX_Vector stored = load_at(out + (strip * bytes + byte) * TILE_BYTES, r / 4);
            wrong = Q6_V_vor_VV(wrong, Q6_V_vxor_VV(Q6_Vuw_vlsr_VuwR(stored, r % 4 * 8),
                                                    Q6_Vuw_vlsr_VuwR(sums, (int32_t)(shift + 8 * byte))));
        }
    }
    return !(first_word(or_across(wrong)) & 0xFF);
}

static void log_verdict(const struct hmx_queue *queue) {
    if (!queue->has_fp16)
        LOG_ERROR("HMX failed its known-answer probe in fp16, which stays off");
    else if (!queue->reloads_results)
        LOG_ERROR("HMX cannot load a tile straight after storing it, so the scans run on HVX");
    if (!queue->has_integers)
        LOG_ERROR("HMX failed its known-answer probe in integers, which stay off");
}

void hmx_probe(struct hmx_queue *queue, uint8_t *vtcm, uint32_t vtcm_bytes) {
    if (vtcm_bytes < LEAST_TILES * TILE_BYTES || !hmx_queue_lock(queue))
        return;
    const uint32_t tiles = min_u32(vtcm_bytes / TILE_BYTES - 1, 2 * HMX_LONGEST_RUN + 8), longest = (tiles - 8) / 2;
    uint8_t *bias = vtcm + tiles * TILE_BYTES;
    vtcm_forget();
    vtcm_declare(vtcm, (tiles + 1) * TILE_BYTES, "probe");
    store_bias(bias, splat_u32(F16_ONE));
    queue->has_fp16 = multiplies_runs(queue, vtcm, 1, bias) && multiplies_runs(queue, vtcm, longest, bias);
    queue->reloads_results = queue->has_fp16 && reloads_results(queue, vtcm, bias);
    queue->has_integers =
        multiplies_integers(queue, vtcm, 1, bias, 4, 0) && multiplies_integers(queue, vtcm, longest, bias, 3, 3);
    queue->is_probed = true;
    vtcm_forget();
    log_verdict(queue);
    if (!queue->has_fp16 && !queue->has_integers)
        hmx_queue_unlock(queue);
}
