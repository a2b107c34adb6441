/* Activations in 16 bits with a scale for each row, and the sums that integer HMX makes of them. */
#pragma once

#include "integers.h"

enum { ROW_CODES = 16384 }; /* What a row's magnitude becomes. */

/* Two rows have two vectors of notes, with a size for each in every word. The first has their magnitudes, and the
 * halves of the second their flatness and their energy. Those are unbounded for a row that is too large, too small or
 * not finite.
 *
 * Flatness is a row's energy, over the energy that ggml's blocks of 8 bits take their error from. The flatter a row,
 * the smaller is ggml's error, and the less may be lost in the weights. */
void code_row_pair(const struct tiled_rows *, uint32_t row, const uint8_t *even, const uint8_t *odd, uint8_t *scratch);

/* Halfword r is a size of row r. Even in 16 bits, rounding may spoil a result: if it is below the row's floor times the
 * largest weight. But that is no worse than ggml's, unless the row's exposure times the weights' coarseness is above
 * 1. */
struct row_notes {
    HVX_Vector flatness, floors, exposure;
};

struct row_notes notes_of_rows(const uint8_t *notes, uint32_t count, uint32_t depth);

/* Three bytes hold a sum over so many tiles once it is shifted by this. */
static inline uint32_t shift_of_sums(uint32_t depth) { return depth > 8 ? 29 - (uint32_t)__builtin_clz(depth - 1) : 0; }

ALWAYS_INLINE void store_biases_of_sums(uint8_t *bias, uint32_t shift) {
    store_integer_biases(bias, 3, shift, splat_u32((1u << (23 + shift)) + (1u << shift >> 1)));
}

/* One strip of the sums of some rows. */
struct joining {
    uint8_t *sums;
    const uint8_t *bytes, *notes; /* Each 32 rows of `bytes` are 6 tiles after the last. */
    uint32_t pitch, rows, shift;
};

/* `unit` is what a weight of 1 stands for in each column, and `totals` are the sums of its weights. Both take whole
 * eights of rows. */
void set_to_joined(const struct joining *, HVX_Vector unit, HVX_Vector totals);
void add_joined(const struct joining *, HVX_Vector unit, HVX_Vector totals);
