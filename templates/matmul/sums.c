#include "sums.h"

#include "exact.h"
#include "feed.h"
#include "operands.h"

static inline uint8_t *sums_at(const struct results *at, uint32_t s, uint32_t r) {
    return at->sums + r * at->pitch + s * VECTOR_BYTES;
}

static inline uint8_t *products_at(const struct product *p, const struct mma *mma, uint32_t s, uint32_t row) {
    return mma->job.out + (s * p->job->BN + row) * 2 * TILE_SIDE;
}

void note_own_floors(struct product *p, const struct mma *mma, uint32_t first, uint32_t rows, int32_t distance) {
    for (uint32_t r = first; r < first + rows; r += TILE_SIDE) {
        const HVX_Vector magnitudes = sizes_of_rows(magnitudes_of_stage(p->job, mma->stage) + r * VECTOR_BYTES,
                                                    VECTOR_BYTES, first + rows - r, first_lanes(1));
        store_at(p->buffers.own_floors, r / TILE_SIDE,
                 distance > UNDER_UNBOUNDED ? floors_under(magnitudes, distance) : splat_u16(UNBOUNDED_SIZE));
    }
}

/* For products that stand for `unit` times their rows' magnitudes. */
NEVER_INLINE void add_scaled_products(struct product *p, const struct mma *mma, const struct results *at, uint32_t s,
                                      HVX_Vector unit, bool is_first) {
    const uint8_t *magnitudes = magnitudes_of_stage(p->job, mma->stage) + at->first * VECTOR_BYTES;
    for (uint32_t first = 0; first < at->rows; first += TILE_SIDE) {
        const uint32_t count = min_u32(at->rows - first, TILE_SIDE);
        for (uint32_t r = 0; r < round_up(count, 8); r++)
            store_at(p->buffers.columns, r, ieee_mul(load_at(magnitudes, first + r), unit));
        (is_first ? widen_tiles : add_tiles)(sums_at(at, s, first), at->pitch,
                                             products_at(p, mma, s, at->first + first), p->buffers.columns, count);
    }
}

/* The rests replace the products. */
NEVER_INLINE void add_rests(struct product *p, const struct mma *mma, const struct results *at, uint32_t s) {
    struct hmx_job job = mma->job;
    store_bias(p->buffers.bias + HMX_BIAS_BYTES, splat_u32(F16_OF_REST));
    store_diagonal(p->buffers.columns, splat_u16(F16_UNDO));
    job.kind = HMX_IN_TERMS, job.bias += HMX_BIAS_BYTES, job.undo = p->buffers.columns;
    job.activations += at->first / TILE_SIDE * job.activation_stride, job.weights += s * job.weight_stride;
    job.earlier = job.out = products_at(p, mma, s, at->first);
    job.rows = ceil_div(at->rows, TILE_SIDE), job.columns = 1;
    hmx_wait(p->worker->hmx, hmx_submit(p->worker->hmx, &job));
    add_scaled_products(
        p, mma, at, s, ieee_mul(mma->w_magnitudes ? load_at(mma->w_magnitudes, s) : splat_f32(1), splat_f32(REST_UNIT)),
        false);
}

/* Returns whether a row fails so far. */
static bool add_strip(struct product *p, const struct mma *mma, const struct results *at, uint32_t s) {
    const bool is_first = mma->unit.k.first == 0;
    const uint8_t *products = products_at(p, mma, s, at->first);
    const struct sums_to_screen sums = {
        .sums = sums_at(at, s, 0),
        .bounds = p->buffers.columns,
        .own_floors = p->buffers.own_floors + 4 * at->first,
        .floors = floors_at(p, at, s, 0),
        .pitch = at->pitch,
        .rows = at->rows,
        .lanes = strip_of(&mma->unit, s).count,
        .is_first = is_first,
    };
    if (mma->w_magnitudes) {
        note_own_floors(p, mma, at->first, at->rows, distance_under(load_at(mma->w_magnitudes, s)));
        add_scaled_products(p, mma, at, s, load_at(mma->w_magnitudes, s), is_first);
        bound_rows(&sums);
    } else {
        const uint8_t *magnitudes = magnitudes_of_stage(p->job, mma->stage) + at->first * VECTOR_BYTES;
        (is_first ? widen_and_bound : add_and_bound)(&sums, products, magnitudes);
    }
    uint32_t findings = screen_sums(&sums);
    const bool is_unfit = mma->unfit_strips >> s % 32 & 1;
    for (uint32_t r = 0; (is_unfit || !ARCH_EXTENDED_QFLOAT) && r < at->rows; r += TILE_SIDE) {
        if (is_unfit || widening_hides(products + r / TILE_SIDE * TILE_BYTES, 1))
            hvx_store(floors_at(p, at, s, r), splat_u16(UNBOUNDED_SIZE)), findings = HAS_FAILING_ROW | findings;
    }
    if (findings & HAS_OFFSET)
        add_rests(p, mma, at, s);
    return findings & HAS_FAILING_ROW;
}

void recompute_failing(struct product *p, const struct mma *mma, const struct results *at) {
    const struct chunk all = {0, p->job->K, 0};
    for (uint32_t s = 0; s * TILE_SIDE < mma->unit.count; s++) {
        for (uint32_t r = 0; r < at->rows; r += TILE_SIDE) {
            const uint32_t count = min_u32(at->rows - r, TILE_SIDE);
            const HVX_Vector floors = hvx_load(floors_at(p, at, s, r));
            const HVX_Vector failing = failing_rows(
                sizes_of_rows(sums_at(at, s, r), at->pitch, count, first_lanes(strip_of(&mma->unit, s).count)), floors,
                count);
            if (!first_word(or_across(failing)))
                continue;
            const struct chosen_rows rows = {sums_at(at, s, r), at->pitch, at->first + r, bits_of_rows(failing)};
            recompute(p, &mma->unit, s, all, rows, are_bounded(floors, count));
            add_addend_again(p, &mma->unit, s, rows);
        }
    }
}

void add_products(struct product *p, const struct mma *mma, const struct results *at) {
    const bool is_last = mma->unit.k.first + mma->unit.k.size == p->job->K;
    bool fails = false;
    for (uint32_t s = 0; s < mma->job.columns; s++)
        fails |= add_strip(p, mma, at, s);
    if (mma->unit.addend)
        add_addend(p, &mma->unit, at->sums, p->buffers.addends, at->first, at->rows, false);
    if (is_last && (mma->unit.addend || fails))
        recompute_failing(p, mma, at);
}
