#include "half.h"
#include "machine.h"

/* A shift by a register takes seven bits with a sign. */
static inline int amount(uint64_t r) { return (int)((r & 127) ^ 64) - 64; }
static inline uint64_t low_bits(uint64_t n) { return (1ull << n) - 1; }

static inline uint64_t shift_unsigned(uint64_t x, int left) {
    return left >= 64 || left <= -64 ? 0 : left >= 0 ? x << left : x >> -left;
}

static inline uint64_t shift_signed(int64_t x, int left) {
    return left >= 0 ? shift_unsigned((uint64_t)x, left) : (uint64_t)(x >> (left <= -64 ? 63 : -left));
}

static inline uint32_t result_bits(float x) { return isnan(x) ? 0xFFFFFFFF : float_bits(x); }

/* Infinity less infinity is zero here, and a zero keeps its sign. */
static uint32_t library_fma(float x, float y, float sum) {
    float result = fmaf(x, y, sum);
    if (isnan(result) && isinf(x * y) && isinf(sum))
        return 0;
    return result_bits(sum == 0 && x * y == 0 ? sum : result);
}

/* dividend / divisor * 2^exponent is the quotient, and no step towards it can overflow. */
struct division {
    float dividend, divisor;
    int exponent;
};

static struct division prepare_division(float n, float d) {
    if (!isfinite(n) || !isfinite(d) || n == 0 || d == 0)
        return (struct division){n / d, 1, 0};
    int gap = ilogbf(n) - ilogbf(d), exponent = gap > 126 ? 126 : gap < -126 ? -126 : gap, rest = gap - exponent;
    rest = rest > 40 ? 40 : rest < -40 ? -40 : rest;
    return (struct division){ldexpf(n, rest - ilogbf(n)), ldexpf(d, -ilogbf(d)), exponent};
}

static inline int64_t with_sign(uint64_t x, const struct operand *o) {
    return o->kind == 'D' ? (int64_t)x : (int32_t)x;
}

static inline void finish(struct thread *t, const struct step *s, uint64_t value) {
    if (s->is.outer) {
        uint64_t other = scalar(t, &s->is.other);
        const uint64_t combined[] = {0, other + value, other - value, other & value, other | value, other ^ value};
        value = combined[s->is.outer];
    }
    set_target(t, s, value);
}

#define SCALAR_OP(name, form, value)                                                           \
    HANDLER(run_##name) {                                                                      \
        const struct operand *in = s->is.sources;                                              \
        __attribute__((unused)) uint64_t a = scalar(t, in), b = scalar(t, in + 1), c = SOURCE(2), d = SOURCE(3); \
        __attribute__((unused)) int64_t sa = with_sign(a, in), sb = with_sign(b, in + 1);      \
        __attribute__((unused)) float fa = bits_float((uint32_t)a), fb = bits_float((uint32_t)b); \
        __attribute__((unused)) float fc = bits_float((uint32_t)c);                            \
        finish(t, s, (uint64_t)(value));                                                       \
    }
#include "scalar_ops.def"
#undef SCALAR_OP

#define SCALAR_OP(name, form, value) {form, run_##name, NULL},
const struct form scalar_forms[] = {
#include "scalar_ops.def"
    {NULL, NULL, NULL},
};
