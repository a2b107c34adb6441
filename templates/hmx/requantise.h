/* One accumulation on HMX has one scale for each column. So weights with a scale for each block become halfwords with
 * one for a whole run of K. Their high bytes are mostly enough, and the low ones refine them. */
#pragma once

#include "integers.h"

enum plane { HIGH_BYTES, LOW_BYTES };

/* Of a strip. */
struct requantised {
    HVX_Vector unit, totals; /* For each column: what 1 stands for, and the sum of its bytes. */
    uint32_t largest;        /* The size of the largest weight. It is unbounded if scales are not finite, or extreme. */
    /* The high bytes set this: the square of a column's largest weight, over the mean square in the weakest block. This
     * times a row's flatness is their error over that of ggml's CPU code. */
    float coarseness;
};

/* Writes one strip's half of each tile. `scratch` holds 32 vectors. */
void requantise(struct requantised *, uint8_t *tiles, const uint8_t *strip, uint32_t type, uint32_t n_tiles, enum plane,
                uint8_t *scratch);
