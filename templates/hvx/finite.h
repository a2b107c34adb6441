/* Finds infinities and NaN. */
#pragma once

#include "op.h"
#include "vector.h"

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

/* Slow, for after a failure: it reads row by row, into the beginning of VTCM. An absent or quantised tensor is
 * finite. */
bool is_finite(const struct op *, const struct tensor *);
