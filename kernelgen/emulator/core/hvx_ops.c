#include "hvx_ops.h"

#include <string.h>

#include "half.h"

#define LANES(type) (int)(sizeof d->type / sizeof d->type[0])
#define EACH(n) for (int i = 0; i < (n); i++)
#define SET(type, value) EACH(LANES(type)) d->type[i] = (value)
#define BOTH(type, value) for (int half = 0; half < 2; half++) EACH(LANES(type)) d[half].type[i] = (value)
#define A(type) a->type[i]
#define B(type) b->type[i]
#define C(type) c->type[i]
#define MAX(x, y) ((x) > (y) ? (x) : (y))
#define MIN(x, y) ((x) < (y) ? (x) : (y))
#define HALVES(low, high) (((uint32_t)(low) & 0xFFFF) | (uint32_t)(high) << 16)
#define ROUND_Q15(x) (int32_t)MIN(MAX(((x) + 0x4000) >> 15, INT32_MIN), INT32_MAX)
#define DOT4(x, y) \
    (x[4 * i] * y[4 * i] + x[4 * i + 1] * y[4 * i + 1] + x[4 * i + 2] * y[4 * i + 2] + x[4 * i + 3] * y[4 * i + 3])

/* Floats compare as sign and magnitude, so -0 is below +0 and a NaN lies beyond its infinity. */
#define ORDER(x, bits) ((x) < 0 ? (x) ^ INT##bits##_MAX : (x))

/* A shift by a vector takes a signed amount, one bit wider than a lane needs. */
#define AMOUNT(x, bits) ((((x) & (2 * (bits) - 1)) ^ (bits)) - (bits))

#define TEST(lane, left, right, condition)                                                     \
    EACH(LANES(lane)) {                                                                        \
        __auto_type x = left->lane[i];                                                         \
        __auto_type y = right->lane[i];                                                        \
        d->lane[i] = -(condition);                                                             \
    }

#define PACK(narrow, wide, value)                                                              \
    for (int half = 0; half < 2; half++)                                                       \
        EACH(LANES(wide)) {                                                                    \
            int32_t x = (half ? a : b)->wide[i];                                               \
            d->narrow[half * LANES(wide) + i] = (value);                                       \
        }

/* Unrolled, so that each stage's distance is a constant. */
#define STAGES_UP(body) _Pragma("GCC unroll 7") for (int step = 1; step < 128; step *= 2) { body; }
#define STAGES_DOWN(body) _Pragma("GCC unroll 7") for (int step = 64; step; step /= 2) { body; }
#define INLINE static inline __attribute__((always_inline))

INLINE int32_t sat_b(int32_t x) { return MAX(MIN(x, INT8_MAX), INT8_MIN); }
INLINE int32_t sat_h(int32_t x) { return MAX(MIN(x, INT16_MAX), INT16_MIN); }
INLINE int32_t sat_w(int64_t x) { return (int32_t)MAX(MIN(x, INT32_MAX), INT32_MIN); }

INLINE uint32_t shift_left(int64_t x, int amount) {
    return (uint32_t)(amount < 0 ? (uint64_t)(x >> -amount) : (uint64_t)x << amount);
}

/* In a word, the bytes whose index has bit `step` clear. */
INLINE uint32_t low_bytes(int step) { return step == 1 ? 0x00FF00FF : 0x0000FFFF; }

/* Byte k of the result is byte k ^ step of v. */
INLINE vector partners(const vector *v, int step) {
    vector out;
    uint32_t low = low_bytes(step);
    _Pragma("GCC unroll 32") EACH(32) {
        out.uw[i] = step >= 4 ? v->uw[i ^ step / 4]
                              : (v->uw[i] >> 8 * step & low) | (v->uw[i] & low) << 8 * step;
    }
    return out;
}

/* Transposes 2x2 blocks of `step` bytes between the two halves of a pair. */
INLINE void exchange(vector pair[2], int step) {
    vector low = partners(&pair[0], step), high = partners(&pair[1], step);
    EACH(32) {
        uint32_t first = step < 4 ? low_bytes(step) : i & step / 4 ? 0 : ~0u;
        pair[0].uw[i] = (pair[0].uw[i] & first) | (high.uw[i] & ~first);
        pair[1].uw[i] = (low.uw[i] & first) | (pair[1].uw[i] & ~first);
    }
}

INLINE void butterfly(vector *restrict v, const vector *control, int step) {
    vector other = partners(v, step);
    EACH(128) v->ub[i] = control->ub[i] & step ? other.ub[i] : v->ub[i];
}

INLINE void window(vector *d, const vector *low, const vector *high, uint32_t offset) {
    vector both[2] = {*low, *high};
    memcpy(d, (const uint8_t *)both + offset, sizeof *d);
}

#define HVX_OP(name, signature, assembly, unit, ...)                                           \
    void hvx_op_##name(vector *restrict d, const vector *a, const vector *b, const vector *c,  \
                       uint32_t r) {                                                           \
        (void)a, (void)b, (void)c, (void)r;                                                    \
        __VA_ARGS__;                                                                           \
    }
#include "hvx_ops.def"
