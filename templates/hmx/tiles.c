#include "tiles.h"

/* Swaps one bit of the row number with the same bit of the lane number. */
ALWAYS_INLINE void exchange(HVX_Vector *low, HVX_Vector *high, int32_t distance) {
    HVX_VectorPair pair = Q6_W_vshuff_VVR(*high, *low, 4 * distance);
    *low = Q6_V_lo_W(pair);
    *high = Q6_V_hi_W(pair);
}

ALWAYS_INLINE void transpose_half(HVX_Vector rows[TILE_VECTORS], const uint8_t *in, const uint32_t *offsets) {
    UNROLL for (int32_t r = 0; r < TILE_VECTORS; r++)
        rows[r] = hvx_load(in + offsets[r]);
    UNROLL for (int32_t distance = 1; distance < TILE_VECTORS; distance *= 2) {
        UNROLL for (int32_t r = 0; r < TILE_VECTORS; r++) {
            if (!(r & distance))
                exchange(&rows[r], &rows[r + distance], distance);
        }
    }
}

/* All 32 rows would not fit the registers, so the first half waits in the output. */
void transpose_words(uint8_t *first, uint8_t *second, uint32_t pitch, const uint8_t *in, const struct row_table *table,
                     HVX_Vector keep) {
    HVX_Vector rows[TILE_VECTORS];
    transpose_half(rows, in, table->offsets);
    UNROLL for (uint32_t r = 0; r < TILE_VECTORS; r++)
        hvx_store(first + r * pitch, rows[r]);
    transpose_half(rows, in, table->offsets + TILE_VECTORS);
    UNROLL for (uint32_t group = 0; group < TILE_VECTORS; group += 8) {
        HVX_Vector waiting[8];
        UNROLL for (uint32_t r = 0; r < 8; r++)
            waiting[r] = hvx_load(first + (group + r) * pitch);
        UNROLL for (uint32_t r = 0; r < 8; r++) {
            exchange(&waiting[r], &rows[group + r], TILE_VECTORS);
            hvx_store(first + (group + r) * pitch, Q6_V_vand_VV(waiting[r], keep));
            hvx_store(second + (group + r) * pitch, Q6_V_vand_VV(rows[group + r], keep));
        }
    }
}

void tile_transposed(uint8_t *tiles, const uint8_t *rows, uint32_t pitch, uint32_t count, uint32_t halves) {
    struct row_table table;
    list_rows(&table, pitch, count);
    for (uint32_t at = 0; at < 2 * halves; at += VECTOR_BYTES, tiles += 2 * TILE_BYTES)
        transpose_words(tiles, tiles + TILE_BYTES, VECTOR_BYTES, rows + at, &table, splat_u32(~0u));
}

void store_diagonal(uint8_t *tile, HVX_Vector value) {
    HVX_VectorPred corners = Q6_Q_and_QQn(first_bytes(8), Q6_Q_and_QQn(first_bytes(6), first_bytes(2)));
    UNROLL for (uint32_t p = 0; p < TILE_VECTORS; p++)
        store_at(tile, p, Q6_V_vror_VR(Q6_V_vand_QV(corners, value), -8 * (int32_t)p));
}

/* The high halves of two vectors of f32, with one added to each exponent: infinities and NaN come out negative. */
ALWAYS_INLINE HVX_Vector raised_exponents(HVX_Vector even, HVX_Vector odd) {
    return Q6_Vh_vadd_VhVh(Q6_V_vand_VV(Q6_Vh_vshuffo_VhVh(odd, even), splat_u16(0x7F80)), splat_u16(0x80));
}

ALWAYS_INLINE struct two_vectors magnitudes_of_two(const uint8_t *even, const uint8_t *odd, uint32_t vectors) {
    HVX_Vector most = splat_u16(0x100);
    NO_UNROLL for (uint32_t i = 0; i < vectors / 8 * 8; i += 8) {
        UNROLL for (uint32_t u = i; u < i + 8; u++)
            most = Q6_Vh_vmax_VhVh(most, raised_exponents(load_at(even, u), load_at(odd, u)));
    }
    NO_UNROLL for (uint32_t i = vectors / 8 * 8; i < vectors; i++)
        most = Q6_Vh_vmax_VhVh(most, raised_exponents(load_at(even, i), load_at(odd, i)));
    most = Q6_Vh_vmin_VhVh(Q6_Vh_vsub_VhVh(i16_max_across(most), splat_u16(0x80)), splat_u16(0x7E80));
    return (struct two_vectors){Q6_Vw_vasl_VwR(most, 16), Q6_V_vand_VV(most, splat_u32(0xFFFF0000))};
}

HVX_Vector magnitude_of(const uint8_t *values, uint32_t vectors) {
    struct two_vectors halves = magnitudes_of_two(values, values + vectors / 2 * VECTOR_BYTES, ceil_div(vectors, 2));
    return Q6_Vw_vmax_VwVw(halves.lo, halves.hi);
}

void tile_row_pair(uint8_t *tiles, uint8_t *magnitudes, uint32_t row, uint32_t depth, const uint8_t *restrict even,
                   const uint8_t *restrict odd) {
    uint8_t *restrict out = tiles + row / TILE_SIDE * depth * TILE_BYTES + row % TILE_SIDE / 2 * VECTOR_BYTES;
    const struct two_vectors both = magnitudes_of_two(even, odd, depth);
    const HVX_Vector of_even = inverse_of_power(both.lo), of_odd = inverse_of_power(both.hi);
    store_at(magnitudes, row, both.lo);
    store_at(magnitudes, row + 1, both.hi);
    NO_UNROLL for (uint32_t t = 0; t < depth / 4 * 4; t += 4) {
        HVX_Vector pairs[4];
        UNROLL for (uint32_t u = 0; u < 4; u++)
            pairs[u] = qf32_narrow(product(load_at(even, t + u), of_even), product(load_at(odd, t + u), of_odd));
        UNROLL for (uint32_t u = 0; u < 4; u++)
            hvx_store(out + (t + u) * TILE_BYTES, pairs[u]);
    }
    NO_UNROLL for (uint32_t t = depth / 4 * 4; t < depth; t++)
        hvx_store(out + t * TILE_BYTES,
                  qf32_narrow(product(load_at(even, t), of_even), product(load_at(odd, t), of_odd)));
}

ALWAYS_INLINE void scale_eight(HVX_Vector x[8], const uint8_t *tiles, const uint8_t *magnitudes, const uint8_t *rows,
                               uint32_t pitch, bool adds) {
    UNROLL for (uint32_t r = 0; r < 8; r++) {
        struct two_vectors wide = f16_widen(load_at(tiles, r / 2));
        hvx_qf32 scaled = product(r % 2 ? wide.hi : wide.lo, load_at(magnitudes, r));
        x[r] = to_f32(adds ? Q6_Vqf32_vadd_Vqf32Vsf(scaled, hvx_load(rows + r * pitch)) : scaled);
    }
}

/* Each eight rows are stored while the next are worked out. */
ALWAYS_INLINE void widen(uint8_t *rows, uint32_t pitch, const uint8_t *restrict tiles,
                         const uint8_t *restrict magnitudes, uint32_t count, bool adds) {
    HVX_Vector x[8], next[8];
    scale_eight(x, tiles, magnitudes, rows, pitch, adds);
    NO_UNROLL for (uint32_t r = 8; r < count; r += 8, rows += 8 * pitch) {
        scale_eight(next, tiles + r / 2 * VECTOR_BYTES, magnitudes + r * VECTOR_BYTES, rows + 8 * pitch, pitch, adds);
        UNROLL for (uint32_t u = 0; u < 8; u++)
            hvx_store(rows + u * pitch, x[u]), x[u] = next[u];
    }
    UNROLL for (uint32_t u = 0; u < 8; u++)
        hvx_store(rows + u * pitch, x[u]);
}

void widen_tiles(uint8_t *rows, uint32_t pitch, const uint8_t *tiles, const uint8_t *magnitudes, uint32_t count) {
    widen(rows, pitch, tiles, magnitudes, count, false);
}

void add_tiles(uint8_t *rows, uint32_t pitch, const uint8_t *tiles, const uint8_t *magnitudes, uint32_t count) {
    widen(rows, pitch, tiles, magnitudes, count, true);
}

/* Two rows of a result. Dealt, their activations are each 16 words of a pair of K. */
static HVX_Vector multiply_row_pair(const uint8_t *activations, const uint8_t *weights, uint32_t depth) {
    HVX_Vector sums[2] = {Q6_V_vzero(), Q6_V_vzero()};
    for (uint32_t t = 0; t < depth; t++) {
        HVX_Vector rows = Q6_Vh_vdeal_Vh(hvx_load(activations + t * TILE_BYTES));
        for (uint32_t p = 0; p < TILE_VECTORS; p++, rows = Q6_V_vror_VR(rows, 4)) {
            UNROLL for (uint32_t r = 0; r < 2; r++) {
                hvx_qf32_pair both =
                    Q6_Wqf32_vmpy_VhfVhf(load_at(weights + t * TILE_BYTES, p), broadcast_word(rows, r * TILE_VECTORS));
                sums[r] = to_f32(Q6_Vqf32_vadd_Vqf32Vsf(qf32_add(qf32_lo(both), qf32_hi(both)), sums[r]));
            }
        }
    }
    return f32_narrow(sums[0], sums[1]);
}

hmx_ticket multiply_tiles(struct hmx_queue *queue, bool has_hmx, const struct hmx_job *job) {
    if (has_hmx)
        return hmx_submit(queue, job);
    for (uint32_t c = 0; c < job->columns; c++)
        for (uint32_t r = 0; r < job->rows; r++)
            for (uint32_t p = 0; p < TILE_VECTORS; p++)
                store_at(job->out + r * job->out_row_stride + c * job->out_column_stride, p,
                         multiply_row_pair(job->activations + r * job->activation_stride + p * VECTOR_BYTES,
                                           job->weights + c * job->weight_stride, job->depth));
    return event_count(&queue->finished);
}
