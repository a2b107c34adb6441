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
