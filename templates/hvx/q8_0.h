/* Q8_0 as ggml stores it: blocks of an f16 scale and 32 signed bytes. */
#pragma once

#include "vector.h"

enum { Q8_0_BLOCK_BYTES = 34 };

/* Blocks 2i and 2i + 1 of a row, in f16: their codes in `lo`, and each code's scale in `hi`. */
ALWAYS_INLINE struct two_vectors q8_0_factors(const uint8_t *row, uint32_t i, uint32_t elements) {
    const uint32_t last = (elements / 32 * Q8_0_BLOCK_BYTES - 1) / VECTOR_BYTES;
    HVX_Vector blocks = load_from_row(row, i * 2 * Q8_0_BLOCK_BYTES, last);
    HVX_Vector quants = Q6_V_vmux_QVV(first_bytes(32), Q6_V_vror_VR(blocks, 2), Q6_V_vror_VR(blocks, 4));
    HVX_Vector scales = Q6_V_vmux_QVV(first_bytes(64), broadcast_bytes(blocks, 0, 2),
                                      broadcast_bytes(blocks, Q8_0_BLOCK_BYTES, 2));
    return (struct two_vectors){Q6_Vhf_equals_Vh(Q6_V_lo_W(Q6_Wh_vunpack_Vb(quants))), scales};
}

/* Turns a row into f16 where it lies. Going backwards, no block is overwritten before it is read. */
static inline void q8_0_expand_row(uint8_t *row, uint32_t elements) {
    for (uint32_t i = ceil_div(elements, F16_LANES); i-- > 0;) {
        const struct two_vectors factors = q8_0_factors(row, i, elements);
        store_at(row, i, Q6_Vhf_equals_Wqf32(Q6_Wqf32_vmpy_VhfVhf(factors.lo, factors.hi)));
    }
}
