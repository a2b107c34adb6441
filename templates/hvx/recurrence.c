#include "recurrence.h"

#include "panel.h"

void state_load(uint8_t *state, const uint8_t *rows, uint32_t lanes, uint32_t n) {
    transpose(state, STATE_PITCH, rows, panel_pitch(n), lanes, n);
    for (uint32_t i = 0; lanes <= F32_LANES && i < n; i++)
        store_at(state + i * STATE_PITCH, 1, Q6_V_vzero());
    panel_fill(state + n * STATE_PITCH, -n % STEP_ROWS * STATE_LANES, Q6_V_vzero());
}

void state_save(uint8_t *rows, const uint8_t *state, uint32_t lanes, uint32_t n) {
    transpose(rows, panel_pitch(n), state, STATE_PITCH, n, round_up(lanes, F32_LANES));
}

/* The coefficients of rows i to i + 3 come to the first lanes. */
ALWAYS_INLINE HVX_Vector coefficients_from(const uint8_t *row, uint32_t i) {
    return Q6_V_vror_VR(load_at(row, i / F32_LANES), (int32_t)(4 * i));
}

ALWAYS_INLINE HVX_Vector add_products(HVX_Vector total, const HVX_Vector x[STEP_ROWS], const HVX_Vector w[STEP_ROWS],
                                      bool careful) {
    if (careful)
        return ieee_add(ieee_add(ieee_blend(x[0], w[0], x[1], w[1]), ieee_blend(x[2], w[2], x[3], w[3])), total);
    hvx_qf32 four = qf32_add(qf32_add(product(x[0], w[0]), product(x[1], w[1])),
                             qf32_add(product(x[2], w[2]), product(x[3], w[3])));
    return to_f32(Q6_Vqf32_vadd_Vqf32Vsf(four, total));
}

ALWAYS_INLINE struct two_vectors read(const uint8_t *state, uint32_t n, const uint8_t *weights, bool careful) {
    struct two_vectors total = {Q6_V_vzero(), Q6_V_vzero()};
    NO_UNROLL for (uint32_t i = 0; i < n; i += STEP_ROWS, state += STEP_ROWS * STATE_PITCH) {
        HVX_Vector four = coefficients_from(weights, i), w[STEP_ROWS], lo[STEP_ROWS], hi[STEP_ROWS];
        UNROLL for (uint32_t u = 0; u < STEP_ROWS; u++)
            w[u] = broadcast_word(four, u), lo[u] = load_at(state, 2 * u), hi[u] = load_at(state, 2 * u + 1);
        total = (struct two_vectors){add_products(total.lo, lo, w, careful), add_products(total.hi, hi, w, careful)};
    }
    return total;
}

struct two_vectors state_read(const uint8_t *state, uint32_t n, const uint8_t *weights, bool careful) {
    return WITH_CARE(!ARCH_EXTENDED_QFLOAT && careful, read, state, n, weights);
}

enum decay { SAME, BY_ROW, BY_RATE };

ALWAYS_INLINE struct two_vectors step(uint8_t *restrict state, uint32_t n, const struct update *update,
                                      enum decay kind, bool careful) {
    const struct update by = *update;
    struct two_vectors total = {Q6_V_vzero(), Q6_V_vzero()};
    NO_UNROLL for (uint32_t i = 0; i < n; i += STEP_ROWS, state += STEP_ROWS * STATE_PITCH) {
        HVX_Vector inputs = coefficients_from(by.inputs, i), weights = coefficients_from(by.weights, i);
        HVX_Vector w[STEP_ROWS], lo[STEP_ROWS], hi[STEP_ROWS];
        UNROLL for (uint32_t u = 0; u < STEP_ROWS; u++) {
            struct two_vectors decay = by.decay;
            if (kind == BY_ROW)
                decay.lo = decay.hi = broadcast_word(coefficients_from(by.decays, i), u);
            if (kind == BY_RATE)
                decay = (struct two_vectors){decay_of(mul_as(careful, decay.lo, load_at(by.decays, 2 * (i + u)))),
                                             decay_of(mul_as(careful, decay.hi, load_at(by.decays, 2 * (i + u) + 1)))};
            HVX_Vector input = broadcast_word(inputs, u);
            lo[u] = blend_as(careful, load_at(state, 2 * u), decay.lo, input, by.value.lo);
            hi[u] = blend_as(careful, load_at(state, 2 * u + 1), decay.hi, input, by.value.hi);
            if (kind == BY_RATE)
                SCHEDULE_BARRIER();
        }
        if (__builtin_expect(n - i < STEP_ROWS, 0)) { /* The rows past the state stay zeros, whatever the value. */
            UNROLL for (uint32_t u = 1; u < STEP_ROWS; u++)
                lo[u] = Q6_V_vand_VV(lo[u], splat_u32(-(i + u < n))),
                    hi[u] = Q6_V_vand_VV(hi[u], splat_u32(-(i + u < n)));
        }
        UNROLL for (uint32_t u = 0; u < STEP_ROWS; u++) {
            w[u] = broadcast_word(weights, u);
            store_lanes(state + u * STATE_PITCH, (struct two_vectors){lo[u], hi[u]});
        }
        total = (struct two_vectors){add_products(total.lo, lo, w, careful), add_products(total.hi, hi, w, careful)};
    }
    return total;
}

#define STEP(name, kind)                                                                       \
    struct two_vectors name(uint8_t *state, uint32_t n, const struct update *by) {             \
        return WITH_CARE(!ARCH_EXTENDED_QFLOAT && by->careful, step, state, n, by, kind);      \
    }
STEP(state_step, SAME)
STEP(state_step_by_row, BY_ROW)
STEP(state_step_by_rate, BY_RATE)
