#include "bytes.h"

#include "panel.h"

void tile_byte_rows(uint8_t *restrict tiles, const uint8_t *restrict rows, uint32_t pitch, uint32_t count, uint32_t k) {
    const uint32_t depth = ceil_div(k, TILE_SIDE);
    NO_UNROLL for (uint32_t first = 0; first < depth; first += 4, rows += VECTOR_BYTES) {
        HVX_Vector x[4];
        UNROLL for (uint32_t r = 0; r < 4; r++)
            x[r] = Q6_V_vxor_VV(hvx_load(rows + min_u32(r, count - 1) * pitch), splat_u32(0x80808080));
        const struct two_vectors upper = halves_of(Q6_W_vshuff_VVR(x[1], x[0], -1));
        const struct two_vectors lower = halves_of(Q6_W_vshuff_VVR(x[3], x[2], -1));
        const struct two_vectors early = halves_of(Q6_W_vshuff_VVR(lower.lo, upper.lo, -2));
        const struct two_vectors late = halves_of(Q6_W_vshuff_VVR(lower.hi, upper.hi, -2));
        const HVX_Vector words[4] = {early.lo, early.hi, late.lo, late.hi};
        UNROLL for (uint32_t u = 0; u < 4; u++) {
            if (first + u < depth)
                hvx_store(tiles + (first + u) * TILE_BYTES, words[u]);
        }
    }
}

HVX_Vector tile_byte_weights(uint8_t *tiles, uint8_t *rows, uint32_t count, uint32_t k, uint8_t *scratch) {
    struct row_table table;
    list_rows(&table, pitch_of_bytes(k), count);
    for (uint32_t r = 0; r < count; r++)
        clear_past(rows + r * pitch_of_bytes(k), k);
    HVX_Vector totals = Q6_V_vzero();
    for (uint32_t t = 0; t * TILE_SIDE < k; t++) {
        if (t % 4 == 0)
            transpose_words(scratch, scratch + TILE_BYTES, VECTOR_BYTES, rows + t * TILE_SIDE, &table, splat_u32(~0u));
        HVX_Vector groups[8];
        UNROLL for (uint32_t g = 0; g < 8; g++)
            groups[g] = load_at(scratch, t % 4 * 8 + g);
        UNROLL for (uint32_t g = 0; g < 8; g++) {
            store_at(tiles + t * TILE_BYTES, g, groups[g]);
            totals = Q6_Vw_vadd_VwVw(totals, Q6_Vw_vrmpy_VbVb(groups[g], splat_u32(0x01010101)));
        }
    }
    return totals;
}

void join_byte_sums(uint8_t *restrict sums, uint32_t pitch, const uint8_t *restrict bytes, uint32_t rows,
                    HVX_Vector totals, bool is_first) {
    const HVX_Vector offset = Q6_Vw_vasl_VwR(totals, 7);
    NO_UNROLL for (uint32_t first = 0; first < rows; first += 4, sums += 4 * pitch) {
        const uint8_t *own = bytes + first / INTEGER_ROWS * 8 * TILE_BYTES + first % INTEGER_ROWS / 4 * VECTOR_BYTES;
        const struct two_vectors low = halves_of(Q6_Wb_vshuffoe_VbVb(hvx_load(own + TILE_BYTES), hvx_load(own)));
        const struct two_vectors high =
            halves_of(Q6_Wb_vshuffoe_VbVb(hvx_load(own + 3 * TILE_BYTES), hvx_load(own + 2 * TILE_BYTES)));
        const struct two_vectors even = halves_of(Q6_Wh_vshuffoe_VhVh(high.lo, low.lo));
        const struct two_vectors odd = halves_of(Q6_Wh_vshuffoe_VhVh(high.hi, low.hi));
        HVX_Vector words[4] = {even.lo, odd.lo, even.hi, odd.hi};
        UNROLL for (uint32_t r = 0; r < 4; r++)
            words[r] = Q6_Vw_vsub_VwVw(words[r], offset);
        UNROLL for (uint32_t r = 0; !is_first && r < 4; r++)
            words[r] = Q6_Vw_vadd_VwVw(words[r], hvx_load(sums + r * pitch));
        UNROLL for (uint32_t r = 0; r < 4; r++)
            hvx_store(sums + r * pitch, words[r]);
    }
}

HVX_Vector dot_bytes(const uint8_t *restrict rows, uint32_t count, const uint8_t *restrict x, uint32_t k,
                     uint8_t *restrict scratch) {
    const uint32_t pitch = pitch_of_bytes(k);
    for (uint32_t first = 0; first < count; first += 8) {
        HVX_Vector sums[8];
        UNROLL for (uint32_t u = 0; u < 8; u++)
            sums[u] = Q6_V_vzero();
        NO_UNROLL for (uint32_t at = 0; at < pitch; at += VECTOR_BYTES) {
            UNROLL for (uint32_t u = 0; u < 8; u++)
                sums[u] = Q6_Vw_vrmpyacc_VwVbVb(sums[u], hvx_load(rows + min_u32(first + u, count - 1) * pitch + at),
                                                hvx_load(x + at));
        }
        UNROLL for (uint32_t u = 0; u < 8; u++)
            store_at(scratch, first + u, sums[u]);
    }
    return fold_i32_sums(scratch, count);
}
