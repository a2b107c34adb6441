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

/* One more than the exponent, as a signed word: infinities and NaN come out negative. */
ALWAYS_INLINE HVX_Vector raised_exponent(HVX_Vector x) { return Q6_Vw_vadd_VwVw(f32_abs(x), splat_u32(1 << 23)); }

HVX_Vector magnitude_of(const uint8_t *values, uint32_t vectors) {
    HVX_Vector most = splat_u32(2 << 23), other = most;
    uint32_t i = 0;
    for (; i + 8 <= vectors; i += 8) {
        UNROLL for (uint32_t u = 0; u < 8; u += 2) {
            most = Q6_Vw_vmax_VwVw(most, raised_exponent(load_at(values, i + u)));
            other = Q6_Vw_vmax_VwVw(other, raised_exponent(load_at(values, i + u + 1)));
        }
    }
    for (; i < vectors; i++)
        most = Q6_Vw_vmax_VwVw(most, raised_exponent(load_at(values, i)));
    most = Q6_V_vand_VV(Q6_Vw_vsub_VwVw(Q6_Vw_vmax_VwVw(most, other), splat_u32(1 << 23)), splat_u32(F32_INFINITY));
    return f32_min(f32_max_across(most), splat_f32(0x1p126f));
}

void tile_row_pair(uint8_t *tiles, uint8_t *magnitudes, uint32_t row, uint32_t depth, const uint8_t *restrict even,
                   const uint8_t *restrict odd) {
    uint8_t *restrict out = tiles + row / TILE_SIDE * depth * TILE_BYTES + row % TILE_SIDE / 2 * VECTOR_BYTES;
    HVX_Vector of_even = magnitude_of(even, depth), of_odd = magnitude_of(odd, depth);
    store_at(magnitudes, row, of_even);
    store_at(magnitudes, row + 1, of_odd);
    of_even = inverse_of_power(of_even), of_odd = inverse_of_power(of_odd);
    uint32_t t = 0;
    for (; t + 4 <= depth; t += 4) {
        HVX_Vector pairs[4];
        UNROLL for (uint32_t u = 0; u < 4; u++)
            pairs[u] = qf32_narrow(product(load_at(even, t + u), of_even), product(load_at(odd, t + u), of_odd));
        UNROLL for (uint32_t u = 0; u < 4; u++)
            hvx_store(out + (t + u) * TILE_BYTES, pairs[u]);
    }
    for (; t < depth; t++)
        hvx_store(out + t * TILE_BYTES,
                  qf32_narrow(product(load_at(even, t), of_even), product(load_at(odd, t), of_odd)));
}

void widen_tile(uint8_t *restrict rows, uint32_t pitch, const uint8_t *restrict tile,
                       const uint8_t *restrict magnitudes, uint32_t count) {
    for (uint32_t first = 0; 2 * first < count; first += 4) {
        UNROLL for (uint32_t pair = first; pair < first + 4; pair++) {
            struct two_vectors wide = f16_widen(load_at(tile, pair));
            hvx_store(rows + 2 * pair * pitch, f32_mul(wide.lo, load_at(magnitudes, min_u32(2 * pair, count - 1))));
            hvx_store(rows + (2 * pair + 1) * pitch,
                      f32_mul(wide.hi, load_at(magnitudes, min_u32(2 * pair + 1, count - 1))));
        }
    }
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

hmx_ticket multiply_tiles(struct hmx_port *port, bool has_hmx, const struct hmx_job *job) {
    if (has_hmx)
        return hmx_submit(port, job);
    for (uint32_t c = 0; c < job->columns; c++)
        for (uint32_t r = 0; r < job->rows; r++)
            for (uint32_t p = 0; p < TILE_VECTORS; p++)
                store_at(job->out + r * job->out_row_stride + c * job->out_column_stride, p,
                         multiply_row_pair(job->activations + r * job->activation_stride + p * VECTOR_BYTES,
                                           job->weights + c * job->weight_stride, job->depth));
    return event_count(&port->finished);
}
