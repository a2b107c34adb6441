/* Integer HMX multiplies unsigned bytes of activations by signed bytes of weights. A vector of activations or of
 * results has four rows, which take turns in each word. A tile of weights has 8 vectors for each of two strips, with
 * four of K in each word.
 *
 * An activation of 16 bits, plus 2^15, is two such rows. So its tiles lie exactly as those in fp16 do. */
#pragma once

#include "tiles.h"

enum { INTEGER_ROWS = 64, STRIP_TILE_BYTES = TILE_BYTES / 2 };

/* Bias i takes byte i of each (sum + addend) >> shift. */
ALWAYS_INLINE void store_integer_biases(uint8_t *bias, uint32_t bytes, uint32_t shift, HVX_Vector addend) {
    for (uint32_t i = 0; i < bytes; i++) {
        store_at(bias, 2 * i, splat_u32((24 - shift - 8 * i) << 10));
        store_at(bias, 2 * i + 1, addend);
    }
}

/* Added to a number within 32,767, it leaves the nearest whole one, plus 2^15, in bits 7 to 22. Truncation rounds here,
 * which it does alike in every chip's qfloat. Any power of two may multiply both. */
#define ROUNDER (65536 + 32768.5f)

ALWAYS_INLINE HVX_Vector halfwords_of(HVX_Vector even, HVX_Vector odd) { return Q6_Vh_vasr_VwVwR(odd, even, 7); }
