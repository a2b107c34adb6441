#include "hvx.h"

#include "epilogue.h"
#include "exact.h"
#include "prologue.h"

enum { WEIGHT_BUFFERS = 3, LEAST_PIECE = 8, LARGEST_PIECE = 32 };

/* Word p of the activations is their elements 2p and 2p + 1, in f16. */
static HVX_Vector dot_f16(const uint8_t *tiles, uint32_t n_tiles, const uint8_t *x) {
    HVX_Vector total = Q6_V_vzero();
    for (uint32_t p = 0; p < n_tiles * TILE_VECTORS; p += 4) {
        HVX_Vector own = Q6_V_vror_VR(load_at(x, p / F32_LANES), (int32_t)(4 * p));
        hvx_qf32 sums[4];
        UNROLL for (uint32_t u = 0; u < 4; u++) {
            hvx_qf32_pair both = Q6_Wqf32_vmpy_VhfVhf(load_at(tiles, p + u), broadcast_word(own, u));
            sums[u] = qf32_add(qf32_lo(both), qf32_hi(both));
        }
        total = to_f32(Q6_Vqf32_vadd_Vqf32Vsf(qf32_add(qf32_add(sums[0], sums[1]), qf32_add(sums[2], sums[3])), total));
    }
    return total;
}

static inline struct coded_tiles *coded_row(const struct product *p, struct chunk k, uint32_t r) {
    return p->team->coded + r * ceil_div(k.tiles, 4);
}

static inline bool is_in_integers(const struct product *p) { return p->team->format && p->team->format->dot; }

/* For F16 weights a row is scaled as for HMX. Returns its magnitude. */
static HVX_Vector narrow_row(struct product *p, struct chunk k, uint32_t r) {
    uint8_t *row = p->buffers.staged_x + r * panel_pitch(k.size);
    HVX_Vector magnitude = magnitude_of(row, k.tiles), inverse = raising_factor(magnitude, RAISED_BITS);
    store_at(p->buffers.scratch, r, inverse_of_power(inverse));
    for (uint32_t t = 0; t < k.tiles; t += 2)
        store_at(row, t / 2,
                 qf32_narrow_in_order(product(load_at(row, t), inverse),
                                      product(load_at(row, min_u32(t + 1, k.tiles - 1)), inverse)));
    return magnitude;
}

/* The activations that this worker prepares. It needs all in f16, but codes only its share for all the workers. */
static struct place own_activations(const struct product *p, struct chunk k) {
    const uint32_t each = is_in_integers(p) ? round_up(ceil_div(k.size, p->job->WORKERS), 4 * TILE_SIDE) : k.size;
    const uint32_t first = is_in_integers(p) ? min_u32(p->rank * each, k.size) : 0;
    return (struct place){.column = k.first + first, .columns = min_u32(each, k.size - first), .rows = p->rows};
}

/* A reduction takes whole rows. */
static inline struct place needed_activations(const struct product *p, struct chunk k, struct place own) {
    if (own.columns && p->job->CHUNKS == 1 && has_reductions(p->job))
        own.column = 0, own.columns = k.size;
    return own;
}

ALWAYS_INLINE bool any_is_unsafe(HVX_Vector sizes) {
    return !ARCH_EXTENDED_QFLOAT && any_lane(bits_above(sizes, bits_of(SAFE_FACTOR)));
}

/* Returns whether an infinity or NaN among them may have been lost, as it is before v79. */
static bool prepare_activations(struct product *p, struct chunk k, struct place own) {
    const uint32_t pitch = panel_pitch(k.size);
    const struct place staged = needed_activations(p, k, own);
    HVX_Vector greatest = Q6_V_vzero();
    if (p->job->IN_BYTES) {
        for (uint32_t r = 0; r < p->rows; r++)
            clear_past(p->buffers.staged_x + r * pitch, k.size);
        return false;
    }
    if (!is_in_integers(p)) {
        take_activations(p, p->buffers.staged_x, &staged);
        for (uint32_t r = 0; !p->job->WIDE_FLOAT && r < p->rows; r++)
            greatest = f32_max(greatest, narrow_row(p, k, r));
        return any_is_unsafe(greatest);
    }
    if (p->first_stage)
        signal_stage(p, p->team->released, -1u);
    await_stage(p, p->team->released, -1u);
    if (own.columns)
        make_activations(p, p->buffers.staged_x, pitch, &staged);
    for (uint32_t r = 0; own.columns && r < p->rows; r++) {
        uint8_t *row = p->buffers.staged_x + r * pitch + 4 * (own.column - staged.column);
        const HVX_Vector size = code_activations(coded_row(p, k, r) + (own.column - k.first) / (4 * TILE_SIDE), row,
                                                 own.columns / TILE_SIDE, p->team->format->split, p->buffers.scratch);
        greatest = f32_max(greatest, size);
    }
    if (any_is_unsafe(greatest))
        atomic_store(&p->team->unsafe_stage, p->first_stage + 1);
    signal_stage(p, p->team->tiled, 0);
    await_stage(p, p->team->tiled, 0);
    p->first_stage++;
    return !ARCH_EXTENDED_QFLOAT && atomic_load(&p->team->unsafe_stage) == p->first_stage;
}

static inline uint32_t piece_from(struct chunk k, uint32_t t) {
    const uint32_t left = k.tiles - t;
    return min_u32(min_u32(left, LARGEST_PIECE), max_u32(left / 2 & -LEAST_PIECE, LEAST_PIECE));
}

/* The last strips come in pieces of some tiles, each with a ticket, so that little is left when DDR has finished. */
static void stream_weights(struct product *p, struct unit *unit, uint32_t n, uint8_t *staged) {
    struct unit next;
    if (!is_in_integers(p) || unit->count > TILE_SIDE || prefetched_for(p, unit) ||
        find_unit(p, n + 2, unit->k, &next)) {
        fetch_weights(p, unit, staged);
        return;
    }
    unit->staged = staged, unit->in_pieces = true, unit->fetched = p->worker->dma.started + 1;
    for (uint32_t t = 0, tiles; t < unit->k.tiles; t += tiles) {
        tiles = piece_from(unit->k, t);
        weights_fetch_strip(
            &p->worker->dma, staged + staged_strip_bytes(p, t * TILE_SIDE), unit->part->w,
            &(struct place){unit->k.first + t * TILE_SIDE, unit->first, p->w2, p->w3, tiles * TILE_SIDE, unit->count});
    }
}

static HVX_Vector dot_of_row(struct product *p, const struct unit *unit, const uint8_t *strip, uint32_t r) {
    const struct chunk k = unit->k;
    if (!is_in_integers(p))
        return f32_mul(dot_f16(strip, k.tiles, p->buffers.staged_x + r * panel_pitch(k.size)),
                       load_at(p->buffers.scratch, r));
    HVX_Vector total = Q6_V_vzero();
    for (uint32_t t = 0, tiles, ticket = unit->fetched; t < k.tiles; t += tiles, ticket++) {
        tiles = unit->in_pieces ? piece_from(k, t) : k.tiles;
        dma_wait(&p->worker->dma, ticket);
        total = p->team->format->dot(strip + staged_strip_bytes(p, t * TILE_SIDE), tiles, coded_row(p, k, r) + t / 4,
                                     total);
    }
    return total;
}

static bool hides_special_weights(const struct product *p, const uint8_t *strip, uint32_t n_tiles) {
    if (!is_in_integers(p))
        return widening_hides(strip, n_tiles);
    return !ARCH_EXTENDED_QFLOAT && p->team->format->hides_specials && p->team->format->hides_specials(strip, n_tiles);
}

/* F32 and BF16 weights are multiplied in f32. Other results are worked out again that way if any is not finite. */
static void multiply_unit(struct product *p, const struct unit *unit, uint8_t *results, bool x_is_unsafe) {
    for (uint32_t s = 0; s * TILE_SIDE < unit->count; s++) {
        const struct chosen_rows all = {results + s * VECTOR_BYTES, 4 * p->job->BM, 0, (1u << p->rows) - 1};
        if (p->job->IN_BYTES) {
            for (uint32_t r = 0; r < p->rows; r++)
                hvx_store(all.sums + r * all.pitch, dot_bytes(staged_strip(p, unit, s), strip_of(unit, s).count,
                                                              p->buffers.staged_x + r * panel_pitch(unit->k.size),
                                                              unit->k.size, p->buffers.scratch));
            continue;
        }
        if (p->job->WIDE_FLOAT) {
            clear_chosen(all);
            add_exact_products(p, all, staged_strip(p, unit, s), strip_of(unit, s).count, p->buffers.staged_x,
                               unit->k.size);
            continue;
        }
        const uint8_t *strip =
            is_in_integers(p) ? staged_strip(p, unit, s) : f16_strip_as_tiles(p, unit, s, p->buffers.w_tiles);
        HVX_Vector greatest = Q6_V_vzero();
        for (uint32_t r = 0; r < p->rows; r++) {
            const HVX_Vector sums = dot_of_row(p, unit, strip, r);
            hvx_store(all.sums + r * all.pitch, sums);
            greatest = Q6_Vw_vmax_VwVw(greatest, f32_abs(sums));
        }
        if (x_is_unsafe || hides_special_weights(p, strip, unit->k.tiles) ||
            any_word(bits_above(greatest, GREATEST_MAGNITUDE)))
            recompute(p, unit, s, unit->k, all, false);
    }
}

static inline uint32_t results_bytes(const struct matmul *job) { return job->BN * 4 * job->BM; }

static inline uint8_t *operands_of(const struct product *p, uint32_t side) {
    return p->buffers.addends + side * (p->job->OUT_WHOLE * p->job->BN + p->job->OUT_SINGLE) * 4 * p->job->BM;
}

static inline void fetch_any_operands(struct product *p, struct unit *unit, uint32_t side) {
    if (!unit->part->addend && !p->job->formula)
        return;
    if (unit->part->addend && completes(p->job, unit))
        fetch_addend(p, unit, unit->part->addend, operands_of(p, side));
    else if (p->job->formula && completes(p->job, unit))
        fetch_for_epilogue(p, unit, operands_of(p, side));
}

NEVER_INLINE void add_chunk(struct product *p, const struct unit *unit, uint8_t *sums) {
    const uint32_t pitch = 4 * p->job->BM;
    for (uint32_t at = 0; at < p->rows * pitch; at += pitch) {
        for (uint32_t i = 0; i * F32_LANES < unit->count; i++) {
            const HVX_Vector earlier = load_at(sums + at, i), own = load_at(p->buffers.products + at, i);
            store_at(sums + at, i, p->job->IN_BYTES ? Q6_Vw_vadd_VwVw(earlier, own) : ieee_add(earlier, own));
        }
    }
}

static inline void finish_unit(struct product *p, const struct unit *unit, uint8_t *sums, uint32_t side) {
    const struct matmul *job = p->job;
    if (job->formula) {
        uint8_t *further = p->buffers.further;
        further = further ? further + side * (job->formula->n_results - 1) * results_bytes(job) : NULL;
        finish_rows(p, unit,
                    &(struct finishing){sums, p->buffers.addends ? operands_of(p, side) : NULL, further, 0, p->rows});
        return;
    }
    if (unit->addend)
        add_addend(p, unit, sums, operands_of(p, side), 0, p->rows, true);
    move_rows(p, sums, 4 * job->BM, unit->part->out, results_of(unit, 0, p->rows), true);
}

/* For this worker's units from `first` up to `end`. */
static void multiply_chunk(struct product *p, struct chunk k, uint32_t first, uint32_t end) {
    const struct matmul *job = p->job;
    struct dma *dma = &p->worker->dma;
    const uint32_t unit_bytes = job->BM / TILE_SIDE * staged_strip_bytes(p, k.size);
    const uint32_t slots = job->CHUNKS > 1 ? end - first : WEIGHT_BUFFERS * job->JOINT;
    struct unit units[WEIGHT_BUFFERS];
    uint32_t next = first;
    /* With a second unit to follow, DDR is kept busy, and the activations can wait for the first. */
    if (find_unit(p, first + 1, k, &units[1]) && find_unit(p, next++, k, &units[0]))
        fetch_weights(p, &units[0], p->buffers.staged_w);
    const struct place own = own_activations(p, k);
    if (own.columns)
        fetch_activations(p, p->buffers.staged_x, panel_pitch(k.size), needed_activations(p, k, own));
    dma_ticket activations = dma->started;
    if (next > first)
        fetch_any_operands(p, &units[0], 0);
    for (uint32_t side = next - first; side < WEIGHT_BUFFERS && next < end && find_unit(p, next, k, &units[side]);
         side++) {
        fetch_any_operands(p, &units[side], side);
        stream_weights(p, &units[side], next++, p->buffers.staged_w + side * unit_bytes);
    }
    dma_wait(dma, activations);
    if (p->buffers.kept_values)
        recall_row_values(p, 0, p->rows, 0, first == 0 && k.first == 0);
    const bool x_is_unsafe = prepare_activations(p, k, own);

    /* A slot's results were stored before the weights of its next unit were fetched, so one wait covers both. */
    for (uint32_t n = first, side = 0, slot = 0; n < next; n++) {
        struct unit *unit = &units[side];
        uint8_t *sums = p->buffers.results + slot * results_bytes(job);
        dma_wait(dma, unit->fetched);
        multiply_unit(p, unit, k.first ? p->buffers.products : sums, x_is_unsafe);
        if (k.first)
            add_chunk(p, unit, sums);
        if (job->CHUNKS * job->JOINT == 1 || completes(job, unit))
            finish_unit(p, unit, sums, side);
        if (next < end && find_unit(p, next, k, unit)) {
            fetch_any_operands(p, unit, side);
            stream_weights(p, unit, next++, p->buffers.staged_w + side * unit_bytes);
        }
        side = side + 1 == WEIGHT_BUFFERS ? 0 : side + 1, slot = slot + 1 == slots ? 0 : slot + 1;
    }
}

void hvx_product(struct product *p) {
    uint32_t per_pass = UINT32_MAX;
    const uint32_t passes = p->job->CHUNKS > 1 ? count_passes(p->team, &per_pass) : 1;
    for (uint32_t pass = 0; pass < passes; pass++) {
        for (uint32_t index = 0; index < p->job->CHUNKS; index++)
            multiply_chunk(p, chunk_of(p->job, index), pass * per_pass, (pass + 1) * per_pass);
    }
}
