/* HMX tiles. A tile is 16 vectors, and word c of vector p holds the elements (2p, c) and (2p + 1, c).
 * So transposing the words of 32 rows of 64 halves gives two tiles of the rows' transpose. */
#pragma once

#include "hmx_queue.h"
#include "vector.h"

enum { TILE_SIDE = 32, TILE_VECTORS = 16 };

/* Where 32 rows begin, in bytes from a common base. */
struct row_table {
    uint32_t offsets[TILE_SIDE];
};

/* Rows past `count` repeat the last one, so that nothing unwritten is read. */
static inline void list_rows(struct row_table *table, uint32_t pitch, uint32_t count) {
    for (uint32_t r = 0; r < TILE_SIDE; r++)
        table->offsets[r] = min_u32(r, count - 1) * pitch;
}

/* Vectors 0 to 15 go to `first` and the rest to `second`, `pitch` apart, with the lanes outside
 * `keep` cleared. The output may be the input. */
void transpose_words(uint8_t *first, uint8_t *second, uint32_t pitch, const uint8_t *in, const struct row_table *,
                     HVX_Vector keep);

/* Per column: results are multiplied by the f16 in the low half of `scales`. */
ALWAYS_INLINE void store_bias(uint8_t *bias, HVX_Vector scales) {
    store_at(bias, 0, scales);
    store_at(bias, 1, Q6_V_vzero());
}
