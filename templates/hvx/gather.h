/* Reads words from anywhere in a VTCM buffer. */
#pragma once

#include "elementary.h"

struct source {
    const uint8_t *start;
    uint32_t bytes;
};

/* A lane whose offset lies outside the source is left as it was. */
ALWAYS_INLINE void gather_at(uint8_t *out, uint32_t i, struct source from, HVX_Vector offsets) {
    Q6_vgather_ARMVw(out + i * VECTOR_BYTES, chip_address(from.start), from.bytes - 1, offsets);
}

/* For words below 2^21. */
ALWAYS_INLINE HVX_Vector words_divided(HVX_Vector words, float inverse) {
    return Q6_Vw_equals_Vsf(f32_madd(Q6_Vsf_equals_Vw(words), splat_f32(inverse), splat_f32(0.5f * inverse)));
}

struct nest {
    uint32_t count, stride;
};

/* The offsets that nested loops visit, innermost first. The last is repeated to fill the vectors. */
void list_offsets(uint8_t *table, uint32_t vectors, const struct nest *loops, uint32_t n_loops);

/* Of words. `in_pitch` is any multiple of 4. Whole vectors are written, but only `columns` rows. */
void transpose(uint8_t *out, uint32_t out_pitch, const uint8_t *in, uint32_t in_pitch, uint32_t rows, uint32_t columns);
