/* Activations in 16 bits with a scale for each 32, for few rows. The scalar core reads them, since a product with a
 * scalar needs no broadcast. */
#pragma once

#include "panel.h"

struct tile_facts {
    int32_t first_sum, sum; /* Of its codes: in the first half of the tile, and in all. */
    float scale;
    int32_t unused, second_sum, padding[3];
};

/* Four tiles of one row. A code is 256 times its high byte plus its low one, and both have a sign. Split, the even
 * codes come first, and then the odd. */
struct coded_tiles {
    _Alignas(VECTOR_BYTES) int32_t high[F32_LANES];
    int32_t low[F32_LANES];
    struct tile_facts facts[4];
};

/* `scratch` holds 32 vectors. `row` is in f32, and whole tiles long. Returns the greatest sizes. */
HVX_Vector code_activations(struct coded_tiles *, const uint8_t *row, uint32_t n_tiles, bool split, uint8_t *scratch);
