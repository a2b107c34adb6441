#include "activations.h"

#include "elementary.h"

/* Byte 1 of a word is the high byte, and byte 0 the low one plus 128. The offset makes truncation round. */
ALWAYS_INLINE HVX_Vector code_tile(const uint8_t *row, uint32_t t, uint32_t last, HVX_Vector inverses) {
    t = min_u32(t, last);
    return Q6_Vw_equals_Vsf(f32_madd(load_at(row, t), broadcast_word(inverses, t % 32), splat_f32(65536 + 128.5f)));
}

ALWAYS_INLINE HVX_Vector sums_of_halves(HVX_Vector bytes) {
    HVX_Vector sums = Q6_Vw_vrmpyacc_VwVbVb(Q6_V_vzero(), bytes, splat_u32(0x01010101));
    sums = Q6_Vw_vadd_VwVw(sums, Q6_V_vdelta_VV(sums, splat_u32(0x04040404)));
    return Q6_Vw_vadd_VwVw(sums, Q6_V_vdelta_VV(sums, splat_u32(0x08080808)));
}

ALWAYS_INLINE HVX_Vector both_halves(HVX_Vector sums) {
    return Q6_Vw_vadd_VwVw(sums, Q6_V_vdelta_VV(sums, splat_u32(0x10101010)));
}

/* `scales` begins with those of the four tiles. */
ALWAYS_INLINE HVX_Vector facts_of(HVX_Vector high, HVX_Vector low, HVX_Vector scales) {
    const HVX_Vector field = Q6_V_vand_VV(word_ramp(), splat_u32(7));
    HVX_Vector sums = Q6_Vw_vaslacc_VwVwR(sums_of_halves(low), sums_of_halves(high), 8);
    sums = Q6_V_vmux_QVV(Q6_Q_vcmp_eq_VwVw(field, splat_u32(1)), both_halves(sums), sums);
    UNROLL for (uint32_t t = 0; t < 4; t++)
        sums = Q6_V_vmux_QVV(Q6_Q_vcmp_eq_VwVw(word_ramp(), splat_u32(8 * t + 2)),
                             Q6_V_vror_VR(scales, -(int32_t)(28 * t + 8)), sums);
    return sums;
}

/* These two stay out of the loop, where their many constants would be spilled. */
NEVER_INLINE HVX_Vector inverses_of(HVX_Vector scales) {
    return Q6_V_vand_QV(bits_above(scales, bits_of(0x1p-126f)), f32_reciprocal(scales));
}

NEVER_INLINE void code_four_tiles(struct coded_tiles *x, const uint8_t *row, uint32_t first, uint32_t last, bool split,
                                  const uint8_t *factors) {
    HVX_Vector words[4];
    UNROLL for (uint32_t u = 0; u < 4; u++)
        words[u] = code_tile(row, first + u, last, load_at(factors, 1));
    HVX_Vector early = Q6_Vh_vpacke_VwVw(words[1], words[0]), late = Q6_Vh_vpacke_VwVw(words[3], words[2]);
    HVX_VectorPair bytes = Q6_W_vdeal_VVR(late, early, -1);
    HVX_Vector high = Q6_V_hi_W(bytes), low = Q6_V_vxor_VV(Q6_V_lo_W(bytes), splat_u32(0x80808080));
    hvx_store(x->high, split ? Q6_Vb_vdeal_Vb(high) : high);
    hvx_store(x->low, split ? Q6_Vb_vdeal_Vb(low) : low);
    hvx_store(x->facts, facts_of(high, low, Q6_V_vror_VR(load_at(factors, 0), (int32_t)(4 * first))));
}

HVX_Vector code_activations(struct coded_tiles *x, const uint8_t *row, uint32_t n_tiles, bool split, uint8_t *scratch) {
    HVX_Vector greatest = Q6_V_vzero();
    for (uint32_t first = 0; first < n_tiles; first += 32) {
        uint32_t count = min_u32(n_tiles - first, 32);
        for (uint32_t i = 0; i < count; i++)
            store_at(scratch, i, f32_abs(load_at(row, first + i)));
        const HVX_Vector maxima = fold_maxima(scratch, count);
        greatest = f32_max(greatest, maxima);
        store_at(scratch, 0, f32_mul(maxima, splat_f32(1.0f / (127 * 256))));
        store_at(scratch, 1, inverses_of(load_at(scratch, 0)));
        for (uint32_t t = first; t < first + count; t += 4)
            code_four_tiles(x++, row, t, n_tiles - 1, split, scratch);
    }
    return greatest;
}
