/* An HVX register. A predicate is one too, with 0xFF or 0 in each byte; a pair is two in a row. */
#pragma once

#include <stdint.h>

typedef union vector {
    uint8_t ub[128];
    int8_t b[128];
    uint16_t uh[64];
    int16_t h[64];
    uint32_t uw[32];
    int32_t w[32];
} vector;

/* 32 qfloat values, unpacked. A value is a whole number of units of its `scale`, the power of two
 * in its exponent field, and need not be normalised. A qf16 register is two of these: its even
 * lanes, then its odd ones, which is also how a widening multiply fills a pair. */
typedef struct qlanes {
    double value[32], scale[32];
} qlanes;
