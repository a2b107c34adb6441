/* Quantised rows as ggml stores them, block after block. */
#pragma once

#include "elementary.h"

/* In place. */
void blocks_to_f32(uint8_t *row, uint32_t elements, uint32_t type);

/* The first 32 signed bytes. */
ALWAYS_INLINE HVX_Vector bytes_to_f32(HVX_Vector bytes) {
    return Q6_Vsf_equals_Vw(Q6_V_lo_W(Q6_Ww_vunpack_Vh(Q6_V_lo_W(Q6_Wh_vunpack_Vb(bytes)))));
}

/* The first 64 unsigned bytes. */
ALWAYS_INLINE struct two_vectors bytes_to_words(HVX_Vector bytes) {
    return halves_of(Q6_Wuw_vunpack_Vuh(Q6_V_lo_W(Q6_Wuh_vunpack_Vub(bytes))));
}

/* `bits` bits of each byte, from bit `shift` up. */
ALWAYS_INLINE HVX_Vector bit_field(HVX_Vector bytes, uint32_t shift, uint32_t bits) {
    HVX_Vector shifted = shift ? Q6_Vub_vlsr_VubR(bytes, (int32_t)shift) : bytes;
    return shift + bits == 8 ? shifted : Q6_V_vand_VV(shifted, splat_u32(((1u << bits) - 1) * 0x01010101));
}

ALWAYS_INLINE HVX_Vector bytes_less(HVX_Vector bytes, uint8_t bias) {
    return bias ? Q6_Vb_vsub_VbVb(bytes, splat_u32(bias * 0x01010101u)) : bytes;
}
