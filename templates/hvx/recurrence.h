/* A recurrent state, transposed: row i has element i of 64 independent states, one in each lane. So a
 * token's coefficients are broadcast, and no sum crosses lanes. */
#pragma once

#include "finite.h"
#include "gather.h"

enum { STATE_LANES = 64, STATE_PITCH = 2 * VECTOR_BYTES, STEP_ROWS = 4 };

/* Where fewer than 33 lanes are in use, the second vector repeats the first. */
ALWAYS_INLINE struct two_vectors load_lanes(const uint8_t *row, uint32_t lanes) {
    return (struct two_vectors){load_at(row, 0), load_at(row, lanes > F32_LANES)};
}

ALWAYS_INLINE void store_lanes(uint8_t *row, struct two_vectors x) {
    store_at(row, 0, x.lo);
    store_at(row, 1, x.hi);
}

/* From and to `lanes` rows of `n`, as ggml keeps states. Rows up to a multiple of STEP_ROWS are zeros. */
void state_load(uint8_t *state, const uint8_t *rows, uint32_t lanes, uint32_t n);
void state_save(uint8_t *rows, const uint8_t *state, uint32_t lanes, uint32_t n);

/* 1 + x for small x, to the nearest, which qfloat would not give before v79. Steps below 1 are half as large, and
 * there the conversion has already rounded up. */
ALWAYS_INLINE HVX_Vector one_plus(HVX_Vector x) {
    const HVX_Vector quarters = Q6_Vw_equals_Vsf(Q6_Vw_vadd_VwVw(x, splat_u32(26 << 23)));
    const HVX_Vector below = Q6_Vw_vasr_VwR(Q6_Vw_vadd_VwVw(quarters, splat_u32(1)), 2);
    const HVX_Vector above = Q6_Vw_vasr_VwR(Q6_Vw_vadd_VwVw(quarters, splat_u32(4)), 3);
    return Q6_Vw_vadd_VwVw(splat_f32(1), Q6_Vw_vmin_VwVw(below, above));
}

/* e^x. A state may remember thousands of tokens, so near 1 even the exponential's slight bias would add up. */
ALWAYS_INLINE HVX_Vector decay_of(HVX_Vector x) {
    HVX_Vector series = splat_f32(1.0f / 40320);
    UNROLL for (uint32_t factorial = 5040, n = 7; n > 1; factorial /= n--)
        series = f32_madd(series, x, splat_f32(1.0f / (float)factorial));
    const HVX_Vector growth = ieee_add(x, f32_mul(f32_mul(series, x), x));
    return Q6_V_vmux_QVV(bits_below(f32_abs(x), bits_of(0.5f)), one_plus(growth), f32_exp(x));
}

/* The sum over i of state[i] * weights[i]. */
struct two_vectors state_read(const uint8_t *state, uint32_t n, const uint8_t *weights, bool careful);

/* state[i] = state[i] * decay + inputs[i] * value. Each returns what state_read would give afterwards. */
struct update {
    struct two_vectors value, decay;
    const uint8_t *inputs, *weights, *decays;
    bool careful;
};

struct two_vectors state_step(uint8_t *state, uint32_t n, const struct update *);
/* The decay is decays[i]. */
struct two_vectors state_step_by_row(uint8_t *state, uint32_t n, const struct update *);
/* The decay is e^(decay * row i of decays). */
struct two_vectors state_step_by_rate(uint8_t *state, uint32_t n, const struct update *);
