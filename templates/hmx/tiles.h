/* HMX tiles. A tile is 16 vectors, and word c of vector p holds the elements (2p, c) and (2p + 1, c).
 * So transposing the words of 32 rows of 64 halves gives two tiles of the rows' transpose. */
#pragma once

#include "elementary.h"
#include "hmx_queue.h"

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

/* From up to 32 rows of f16 to the tiles of their transpose: an even number, since 64 halves go at a time. */
void tile_transposed(uint8_t *tiles, const uint8_t *rows, uint32_t pitch, uint32_t count, uint32_t halves);

/* Per column: results are multiplied by the f16 in the low half of `scales`. */
ALWAYS_INLINE void store_bias(uint8_t *bias, HVX_Vector scales) {
    store_at(bias, 0, scales);
    store_at(bias, 1, Q6_V_vzero());
}

/* `value` is an f16 in every lane. */
void store_diagonal(uint8_t *tile, HVX_Vector value);

/* The power of two that brings the largest finite value to between 1 and 2. Dividing by it keeps
 * operands and results inside fp16, whatever their size. */
HVX_Vector magnitude_of(const uint8_t *values, uint32_t vectors);

ALWAYS_INLINE HVX_Vector inverse_of_power(HVX_Vector power) { return Q6_Vw_vsub_VwVw(splat_u32(0x7F000000), power); }

/* Puts rows `row` and `row + 1`, in f32, into runs of `depth` tiles. Each is divided by its noted magnitude. */
void tile_row_pair(uint8_t *tiles, uint8_t *magnitudes, uint32_t row, uint32_t depth, const uint8_t *even,
                   const uint8_t *odd);

/* From a column of tiles to `count` rows of f32, each times its magnitude. Rows go eight at a time. */
void widen_tiles(uint8_t *rows, uint32_t pitch, const uint8_t *tiles, const uint8_t *magnitudes, uint32_t count);
void add_tiles(uint8_t *rows, uint32_t pitch, const uint8_t *tiles, const uint8_t *magnitudes, uint32_t count);

/* Hands a job to HMX. Without HMX it is done at once on HVX, with a scale of 1. */
hmx_ticket multiply_tiles(struct hmx_queue *, bool has_hmx, const struct hmx_job *);
