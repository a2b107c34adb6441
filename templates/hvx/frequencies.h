/* A position multiplies any error in a frequency, so frequencies are found in fixed point, and
 * angles are integers: fractions of a turn, in units of 2^-32. */
#pragma once

#include "vector.h"

/* With 32 bits after the point. Each squaring of the significand yields one. */
static inline int64_t fixed_log2(float x) {
    int64_t result = (int32_t)(bits_of(x) >> 23) - 127;
    uint32_t significand = bits_of(x) << 8 | 1u << 31;
    for (int bit = 0; bit < 32; bit++) {
        uint64_t square = (uint64_t)significand * significand;
        result = 2 * result + (int64_t)(square >> 63);
        significand = (uint32_t)(square >> (31 + (square >> 63)));
    }
    return result;
}

/* significand * 2^(exponent - 31) */
struct frequency {
    uint32_t significand;
    int32_t exponent;
};

#define ONE_RADIAN ((struct frequency){0xA2F9836E, -3})

static inline struct frequency times(struct frequency a, struct frequency b) {
    uint64_t both = (uint64_t)a.significand * b.significand;
    return (struct frequency){(uint32_t)(both >> (31 + (both >> 63))), a.exponent + b.exponent + (int32_t)(both >> 63)};
}

/* base^(-1 / pairs): the ratio of one frequency to the last. There are at most 4,096 pairs. */
static inline struct frequency ratio_of(float base, uint32_t pairs) {
    uint64_t lifted = (uint64_t)(((int64_t)pairs << 39) - fixed_log2(base)); /* By 128, to stay positive. */
    uint32_t upper = (uint32_t)(lifted >> 20) / pairs, rest = (uint32_t)(lifted >> 20) % pairs;
    uint32_t fraction = upper << 20 | (rest << 20 | ((uint32_t)lifted & 0xFFFFF)) / pairs;
    uint32_t x = (uint32_t)((uint64_t)fraction * 0xB17217F8 >> 32), sum = 0;
    UNROLL for (uint32_t term = 11; term > 0; term--)
        sum = (uint32_t)((uint64_t)x * ((1u << 31) + sum) >> 32) / term;
    return (struct frequency){(1u << 31) + sum, (int32_t)(upper >> 12) - 128};
}
