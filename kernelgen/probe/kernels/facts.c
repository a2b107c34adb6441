/* Each tries one thing that the emulator takes for granted. Most find 1 for yes, and 0 for no. */
#include "checks.h"
#include "integers.h"
#include "probe.h"

enum { F16_SUBNORMAL = 0x0155, MARK = 0x5EED1E55 };

/* The first half of the findings is pairs of operands. They become their products, sums and narrowed products. */
bool qfloat_arithmetic(const struct probe *p) {
    enum { PAIRS = FINDINGS_BYTES / VECTOR_BYTES / 4 };
    NO_UNROLL for (uint32_t i = 0; i < PAIRS; i++) {
        const HVX_Vector a = load_at(p->findings, 2 * i), b = load_at(p->findings, 2 * i + 1);
        store_at(p->findings, 2 * i, f32_mul(a, b));
        store_at(p->findings, 2 * i + 1, f32_add(a, b));
        store_at(p->findings, 2 * PAIRS + 2 * i, f32_narrow(a, b));
        store_at(p->findings, 2 * PAIRS + 2 * i + 1, f32_madd(a, b, a));
    }
    return true;
}

/* The session's own known answers. */
bool hmx_is_granted(const struct probe *p) { return found(p, probed_hmx(p->op)->is_probed); }
bool hmx_multiplies_fp16(const struct probe *p) {
    return probed_hmx(p->op)->is_probed && found(p, p->op->hmx->has_fp16);
}

bool hmx_multiplies_integers(const struct probe *p) {
    return probed_hmx(p->op)->is_probed && found(p, p->op->hmx->has_integers);
}

bool hmx_reloads_results(const struct probe *p) {
    return hmx_is_usable(p->op) && found(p, p->op->hmx->reloads_results);
}

/* From the queue's thread, since a job would never do what these do. */
static bool take_hmx(const struct probe *p) {
    hmx_queue_unlock(p->op->hmx);
    return compute_resource_hmx_lock(p->op->hmx->resource) == 0;
}

static void give_hmx(const struct probe *p) { compute_resource_hmx_unlock(p->op->hmx->resource); }

/* The first element of a diagonal times another. */
static bool multiply_diagonals(const struct probe *p, uint16_t a, uint16_t b, uint16_t wanted) {
    uint8_t *weights = p->vtcm + TILE_BYTES, *out = weights + TILE_BYTES, *bias = out + TILE_BYTES;
    if (!hmx_is_usable(p->op))
        return false;
    store_diagonal(p->vtcm, splat_u16(a));
    store_diagonal(weights, splat_u16(b));
    store_bias(bias, splat_u32(F16_ONE));
    const struct hmx_job job = {
        .activations = p->vtcm, .weights = weights, .bias = bias, .out = out, .rows = 1, .columns = 1, .depth = 1};
    hmx_wait(p->op->hmx, hmx_submit(p->op->hmx, &job));
    return found(p, (uint16_t)first_word(hvx_load(out)) == wanted);
}

bool hmx_keeps_subnormals(const struct probe *p) { return multiply_diagonals(p, F16_SUBNORMAL, 0x6400, 0x2554); }

/* Half of it would be 32,768 if it were a number. */
bool hmx_has_infinities(const struct probe *p) { return multiply_diagonals(p, F16_INFINITY, 0x3800, F16_INFINITY); }

/* Each byte of the addend comes from a bank of its own. */
bool hmx_has_bias_banks(const struct probe *p) {
    uint8_t *out = p->vtcm + TILE_BYTES, *bias = out + TILE_BYTES;
    if (!ARCH_HMX_BIAS_BANKS || !take_hmx(p))
        return false;
    store_integer_biases(bias, 4, 0, splat_u32(0x04030201));
    hmx_clear_integers();
    for (uint32_t bank = 0; bank < 4; bank++)
        hmx_load_bias(bias + bank * HMX_BIAS_BYTES + bank);
    hmx_store_bytes(out, 1 << 15 | 1 << 12 | 2);
    give_hmx(p);
    return found(p, first_word(hvx_load(out)) == 0x02020202);
}

/* A run of two tiles, on either side of an odd multiple of the argument. If that faults, this does not return. */
bool hmx_crosses_boundary(const struct probe *p) {
    const uint32_t start = chip_address(p->vtcm) + 4 * TILE_BYTES, size = p->argument;
    uint8_t *boundary = chip_pointer(round_up(start + size, 2 * size) - size), *out = p->vtcm, *bias = out + TILE_BYTES;
    if (boundary + TILE_BYTES > p->vtcm + p->vtcm_bytes || !hmx_is_usable(p->op) || !take_hmx(p))
        return false;
    store_diagonal(boundary - TILE_BYTES, splat_u16(F16_ONE));
    store_diagonal(boundary, splat_u16(F16_ONE));
    store_bias(bias, splat_u32(F16_ONE));
    hmx_clear();
    hmx_load_bias(bias);
    hmx_multiply(boundary - TILE_BYTES, boundary - TILE_BYTES, 2);
    hmx_store(out);
    give_hmx(p);
    return found(p, first_word(hvx_load(out)) == 0x4000);
}

/* A short transfer reads the end of a long one's target, without a wait between them. */
bool dma_keeps_order(const struct probe *p) {
    enum { BYTES = 32768, TRIES = 64 };
    struct dma *dma = &p->worker->dma;
    uint8_t *last = p->vtcm + BYTES - VECTOR_BYTES, *copy = p->vtcm + BYTES;
    bool is_ordered = true;
    for (uint32_t i = 1; i <= TRIES; i++) {
        hvx_store(last, splat_u32(MARK));
        dma_fetch(dma, p->vtcm, p->op->src[0]->data + i * BYTES, dma_run(BYTES));
        dma_wait(dma, dma_fetch(dma, copy, chip_address(last), dma_run(VECTOR_BYTES)));
        is_ordered &= first_word(hvx_load(copy)) != MARK;
    }
    return found(p, is_ordered);
}

static inline bool is_done(const struct dma *dma, dma_ticket ticket) {
    return *(const volatile uint32_t *)&dma->ring[(ticket - 1) % DMA_RING].control >> 31;
}

/* A short transfer follows two long ones. Once it says that it is done, they must too. */
bool dma_finishes_in_order(const struct probe *p) {
    enum { BYTES = 32768, TRIES = 64 };
    struct dma *dma = &p->worker->dma;
    bool is_ordered = true;
    for (uint32_t i = 0; i < TRIES; i++) {
        const ddr_address far = p->op->src[0]->data + i * 2 * BYTES;
        dma_fetch(dma, p->vtcm, far, dma_run(BYTES));
        const dma_ticket second = dma_fetch(dma, p->vtcm + BYTES, far + BYTES, dma_run(BYTES));
        dma_wait(dma, dma_fetch(dma, p->vtcm + 2 * BYTES, chip_address(p->findings), dma_run(VECTOR_BYTES)));
        is_ordered &= is_done(dma, second);
        while (!is_done(dma, second))
            dma_poll();
        if (!is_ordered)
            break;
    }
    return found(p, is_ordered);
}
