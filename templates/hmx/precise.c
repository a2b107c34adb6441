#include "precise.h"

/* An operand's largest value is brought to between 2^11 and 2^12, so that 32 products still fit a scaled fp16. */
enum { HEADROOM_BITS = 11, RESULT_BITS = 14 };
enum { GROUP_ROWS = 8 };

static void split_tile(uint8_t *restrict tile, const uint8_t *restrict rows, uint32_t pitch, HVX_Vector factor) {
    NO_UNROLL for (uint32_t first = 0; first < TILE_VECTORS; first += 8, rows += 16 * pitch) {
        struct two_vectors parts[8];
        UNROLL for (uint32_t u = 0; u < 8; u++)
            parts[u] = split_in_two(
                (struct two_vectors){hvx_load(rows + 2 * u * pitch), hvx_load(rows + (2 * u + 1) * pitch)}, factor);
        UNROLL for (uint32_t u = 0; u < 8; u++) {
            store_at(tile, first + u, parts[u].lo);
            store_at(tile + TILE_BYTES, first + u, parts[u].hi);
        }
    }
}

ALWAYS_INLINE HVX_Vector times_power(HVX_Vector x, int32_t exponent) {
    return Q6_Vw_vadd_VwVw(x, splat_u32((uint32_t)exponent << 23));
}

/* Before v79, a product that should be exact comes out a unit too large, and such errors would add up. */
ALWAYS_INLINE HVX_Vector times_unit(HVX_Vector x, HVX_Vector power) {
    const HVX_Vector rounded = f32_mul(x, power), exact = times_power(Q6_Vw_vadd_VwVw(x, power), -127);
    return Q6_V_vmux_QVV(Q6_Q_vcmp_eq_VwVw(Q6_Vw_vsub_VwVw(rounded, exact), splat_u32(1)), exact, rounded);
}

/* Far enough from the ends of f32 for `times_power`. */
ALWAYS_INLINE HVX_Vector within_reach(HVX_Vector magnitude) {
    return Q6_Vw_vmin_VwVw(Q6_Vw_vmax_VwVw(magnitude, splat_f32(0x1p-100f)), splat_f32(0x1p126f));
}

static void split(const struct parts *m, const uint8_t *rows, uint32_t pitch, uint32_t run_stride,
                  uint32_t tile_stride) {
    uint8_t *tile = m->tiles;
    hvx_store(m->unit, times_power(within_reach(magnitude_of(rows, m->runs * m->depth * TILE_SIDE)), -HEADROOM_BITS));
    for (uint32_t run = 0; run < m->runs; run++)
        for (uint32_t k = 0; k < m->depth; k++, tile += PARTS_BYTES)
            split_tile(tile, rows + run * run_stride + k * tile_stride, pitch, inverse_of_power(hvx_load(m->unit)));
}

void split_left(const struct parts *m, const uint8_t *rows) {
    const uint32_t pitch = m->depth * VECTOR_BYTES;
    split(m, rows, pitch, TILE_SIDE * pitch, VECTOR_BYTES);
}

void split_right(const struct parts *m, const uint8_t *rows) {
    const uint32_t pitch = m->runs * VECTOR_BYTES;
    split(m, rows, pitch, VECTOR_BYTES, TILE_SIDE * pitch);
}

void multiplier_init(struct multiplier m) {
    store_diagonal(m.constants, splat_u16(F16_UNDO));
    store_bias(m.constants + TILE_BYTES, splat_u32(F16_OF_HIGH));
}

ALWAYS_INLINE struct hmx_job job_for(struct multiplier m, const struct parts *left, const uint8_t *right,
                                     uint32_t columns) {
    return (struct hmx_job){
        .activations = left->tiles, .activation_stride = left->depth * PARTS_BYTES,
        .weights = right, .weight_stride = left->depth * PARTS_BYTES,
        .undo = m.constants, .bias = m.constants + TILE_BYTES,
        .rows = left->runs, .columns = columns, .depth = left->depth,
    };
}

void submit_product(struct multiplier m, struct pending *p, const struct parts *left, const struct parts *right,
                    uint8_t *tiles) {
    struct hmx_job job = job_for(m, left, right->tiles, right->runs);
    job.kind = HMX_IN_PARTS, p->tiles = job.out = tiles;
    p->rows = job.rows, p->columns = job.columns, p->depth = job.depth;
    p->column_stride = job.out_column_stride = (job.depth + 1) * TILE_BYTES;
    p->row_stride = job.out_row_stride = job.columns * job.out_column_stride;
    p->unit = times_unit(times_power(hvx_load(left->unit), RESULT_BITS / 2),
                         times_power(hvx_load(right->unit), RESULT_BITS / 2));
    p->ticket = hmx_submit(m.queue, &job);
}

/* Of the high parts, but from 2^11 to 2^13. */
static HVX_Vector largest_part(const struct parts *m) {
    HVX_Vector most = splat_u16(F16_ONE + (HEADROOM_BITS << 10));
    NO_UNROLL for (uint32_t t = 0; t < m->runs * m->depth; t++) {
        UNROLL for (uint32_t p = 0; p < TILE_VECTORS; p++)
            most = Q6_Vh_vmax_VhVh(most, Q6_V_vand_VV(load_at(m->tiles + t * PARTS_BYTES, p), splat_u16(0x7FFF)));
    }
    struct two_vectors both =
        f16_widen(Q6_Vh_vmin_VhVh(i16_max_across(most), splat_u16(F16_ONE + ((HEADROOM_BITS + 2) << 10))));
    return f32_max(both.lo, both.hi);
}

/* The sum's unit must be chosen beforehand, so it follows from a bound: each of 32 products at its largest. */
hmx_ticket submit_update(struct multiplier m, const struct parts *to, const struct parts *from, HVX_Vector keep,
                         const struct parts *left, const uint8_t *rows, uint8_t *room) {
    uint8_t *diagonal = room + to->runs * PARTS_BYTES;
    const HVX_Vector kept_unit = times_unit(keep, hvx_load(from->unit));
    const HVX_Vector added = f32_mul(times_power(hvx_load(left->unit), HEADROOM_BITS + 7),
                                     within_reach(magnitude_of(rows, to->runs * TILE_SIDE)));
    const HVX_Vector magnitude =
        within_reach(Q6_V_vand_VV(f32_madd(kept_unit, largest_part(from), added), splat_u32(F32_INFINITY)));
    const HVX_Vector raise = times_power(inverse_of_power(magnitude), HEADROOM_BITS + RESULT_BITS);
    hvx_store(to->unit, times_power(magnitude, -HEADROOM_BITS));
    const struct two_vectors factor = split_in_two((struct two_vectors){kept_unit, f32_neg(kept_unit)}, raise);
    store_diagonal(diagonal, Q6_Vh_vshuffe_VhVh(factor.lo, factor.lo));
    store_diagonal(diagonal + TILE_BYTES, Q6_Vh_vshuffe_VhVh(factor.hi, factor.hi));
    for (uint32_t c = 0; c < to->runs; c++)
        split_tile(room + c * PARTS_BYTES, rows + c * VECTOR_BYTES, to->runs * VECTOR_BYTES,
                   times_unit(hvx_load(left->unit), raise));
    struct hmx_job job = job_for(m, left, room, to->runs);
    job.kind = HMX_ONTO, job.extra = diagonal, job.earlier = from->tiles;
    job.out = to->tiles, job.out_row_stride = PARTS_BYTES, job.out_column_stride = to->depth * PARTS_BYTES;
    return hmx_submit(m.queue, &job);
}

ALWAYS_INLINE hvx_qf32_pair widened(const uint8_t *parts, uint32_t k, uint32_t pair) {
    return Q6_Wqf32_vmpy_VhfVhf(load_at(parts + k * TILE_BYTES, pair), splat_u16(F16_ONE));
}

/* Row r of parts k and k + 1. */
ALWAYS_INLINE hvx_qf32 two_parts(const uint8_t *parts, uint32_t k, uint32_t r) {
    hvx_qf32_pair a = widened(parts, k, r / 2), b = widened(parts, k + 1, r / 2);
    return r % 2 ? qf32_add(qf32_hi(a), qf32_hi(b)) : qf32_add(qf32_lo(a), qf32_lo(b));
}

/* All but the first two. */
ALWAYS_INLINE void sum_later_parts(HVX_Vector x[GROUP_ROWS], const uint8_t *parts, uint32_t depth) {
    UNROLL for (uint32_t r = 0; r < GROUP_ROWS; r++) {
        struct two_vectors last = f16_widen(load_at(parts + depth * TILE_BYTES, r / 2));
        x[r] = Q6_V_vand_VV(r % 2 ? last.hi : last.lo, splat_u32(depth % 2 - 1));
    }
    NO_UNROLL for (uint32_t k = 2; k < depth; k += 2) {
        UNROLL for (uint32_t r = 0; r < GROUP_ROWS; r++)
            x[r] = to_f32(Q6_Vqf32_vadd_Vqf32Vsf(two_parts(parts, k, r), x[r]));
    }
}

ALWAYS_INLINE void collect(const struct pending *p, uint8_t *rows, const uint8_t *keep, bool is_deep) {
    const uint32_t pitch = p->columns * VECTOR_BYTES, depth = p->depth, stride = p->column_stride;
    const HVX_Vector unit = p->unit;
    for (uint32_t first = 0; first < p->rows * TILE_SIDE; first += GROUP_ROWS, rows += GROUP_ROWS * pitch) {
        const uint8_t *parts = p->tiles + first / TILE_SIDE * p->row_stride + first % TILE_SIDE / 2 * VECTOR_BYTES;
        NO_UNROLL for (uint8_t *out = rows; out < rows + pitch; out += VECTOR_BYTES, parts += stride) {
            HVX_Vector x[GROUP_ROWS];
            if (is_deep)
                sum_later_parts(x, parts, depth);
            UNROLL for (uint32_t r = 0; r < GROUP_ROWS; r++) {
                hvx_qf32 sum = is_deep ? Q6_Vqf32_vadd_Vqf32Vsf(two_parts(parts, 0, r), x[r]) : two_parts(parts, 0, r);
                sum = qf32_scale(sum, unit);
                x[r] = to_f32(keep ? qf32_add(sum, product(hvx_load(out + r * pitch), load_at(keep, first + r))) : sum);
            }
            UNROLL for (uint32_t r = 0; r < GROUP_ROWS; r++)
                hvx_store(out + r * pitch, x[r]);
        }
    }
}

static void collect_shallow(const struct pending *p, uint8_t *rows) { collect(p, rows, NULL, false); }

void collect_product(struct multiplier m, const struct pending *p, uint8_t *rows) {
    hmx_wait(m.queue, p->ticket);
    if (p->depth > 1)
        collect(p, rows, NULL, true);
    else
        collect_shallow(p, rows);
}

__attribute__((nonnull)) void add_product(struct multiplier m, const struct pending *p, uint8_t *rows,
                                          const uint8_t *keep) {
    hmx_wait(m.queue, p->ticket);
    collect(p, rows, keep, false);
}

void join_right(uint8_t *rows, const struct parts *m) {
    collect_shallow(
        &(struct pending){hvx_load(m->unit), m->tiles, m->depth, m->runs, 1, PARTS_BYTES, m->depth * PARTS_BYTES, 0},
        rows);
}
