/* A recurrent state, transposed: row i has element i of 64 independent states, one in each lane. So a
 * token's coefficients are broadcast, and no sum crosses lanes. */
#pragma once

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

/* Clears what lies past a row of coefficients, in its last vector. */
ALWAYS_INLINE void end_row(uint8_t *row, uint32_t n) {
    if (n % F32_LANES)
        store_at(row, n / F32_LANES, Q6_V_vand_QV(first_bytes(4 * n), load_at(row, n / F32_LANES)));
}

/* The sum over i of state[i] * weights[i]. */
struct two_vectors state_read(const uint8_t *state, uint32_t n, const uint8_t *weights);

/* state[i] = state[i] * decay + inputs[i] * value. Each returns what state_read would give afterwards. */
struct update {
    struct two_vectors value, decay;
    const uint8_t *inputs, *weights, *decays;
};

struct two_vectors state_step(uint8_t *state, uint32_t n, const struct update *);
/* The decay is decays[i]. */
struct two_vectors state_step_by_row(uint8_t *state, uint32_t n, const struct update *);
/* The decay is e^(decay * row i of decays). */
struct two_vectors state_step_by_rate(uint8_t *state, uint32_t n, const struct update *);
