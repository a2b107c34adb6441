/* Finds infinities and NaN. */
#pragma once

#include "ieee.h"
#include "op.h"

/* Doubled, the bits of an f16 lose their sign, and those of infinities and NaN are the greatest. */
ALWAYS_INLINE HVX_Vector raise_doubled(HVX_Vector greatest, HVX_Vector x) {
    return Q6_Vuh_vmax_VuhVuh(greatest, Q6_Vh_vadd_VhVh(x, x));
}
ALWAYS_INLINE HVX_VectorPred doubled_is_special(HVX_Vector doubled) {
    return Q6_Q_vcmp_gt_VuhVuh(doubled, splat_u16(2 * 0x7BFF));
}
ALWAYS_INLINE HVX_VectorPred f16_is_special(HVX_Vector x) { return doubled_is_special(Q6_Vh_vadd_VhVh(x, x)); }

/* True in some lane if a row of f32, f16 or BF16 has one. */
static inline HVX_VectorPred any_not_finite(const uint8_t *row, uint32_t bytes, uint32_t type) {
    const HVX_Vector exponent = splat_u32(type == HTP_TYPE_F32   ? 0x7F800000
                                          : type == HTP_TYPE_F16 ? 0x7C007C00
                                                                 : 0x7F807F80);
    HVX_Vector greatest = Q6_V_vzero();
    for (uint32_t at = 0; at < bytes; at += VECTOR_BYTES)
        greatest = Q6_Vh_vmax_VhVh(greatest, Q6_V_vand_QV(first_bytes(min_u32(bytes - at, VECTOR_BYTES)),
                                                          Q6_V_vand_VV(hvx_load(row + at), exponent)));
    return Q6_Q_vcmp_gt_VuhVuh(greatest, splat_u16(type == HTP_TYPE_F16 ? 0x7BFF : 0x7F7F));
}

/* Of f32. It reads whole vectors, up to three past the end. */
static inline bool holds_nan(const uint8_t *values, uint32_t bytes) {
    HVX_Vector greatest = Q6_V_vzero();
    NO_UNROLL for (const uint8_t *end = values + bytes; values < end; values += 4 * VECTOR_BYTES) {
        UNROLL for (uint32_t u = 0; u < 4; u += 2)
            greatest = raise_size(greatest, (struct two_vectors){load_at(values, u), load_at(values, u + 1)});
    }
    return any_lane(bits_above(greatest, F32_INFINITY));
}

/* Sums of products of such values cannot overflow. */
#define SAFE_FACTOR 0x1p50f

/* Whether these rows of f32 need the arithmetic of ieee.h, on a chip before v79: one of their values is not safe, or
 * all have so few bits that exact results are expected, as of small integers. */
bool has_ieee_values(const uint8_t *rows, uint32_t pitch, uint32_t count, uint32_t columns);

ALWAYS_INLINE bool needs_ieee(const uint8_t *rows, uint32_t pitch, uint32_t count, uint32_t columns) {
    return !ARCH_EXTENDED_QFLOAT && has_ieee_values(rows, pitch, count, columns);
}

/* The same, for values that are not safe alone. */
bool has_unsafe_values(const uint8_t *rows, uint32_t pitch, uint32_t count, uint32_t columns);

ALWAYS_INLINE bool is_unsafe(const uint8_t *rows, uint32_t pitch, uint32_t count, uint32_t columns) {
    return !ARCH_EXTENDED_QFLOAT && has_unsafe_values(rows, pitch, count, columns);
}

/* Calls a kernel whose last parameter is `careful` with a constant there. */
#define WITH_CARE(careful, kernel, ...) ((careful) ? kernel(__VA_ARGS__, true) : kernel(__VA_ARGS__, false))

/* Slow, for after a failure: it reads row by row, into the beginning of VTCM. Of a mask or of sinks, minus
 * infinity is finite. */
bool is_finite(const struct op *, const struct tensor *, bool is_mask);
