#include "activations.h"

#include "elementary.h"

/* Rounds to nearest, with 256 added so that truncation does it. Packing drops the 256 again. */
ALWAYS_INLINE HVX_Vector code_tile(const uint8_t *row, uint32_t t, uint32_t last, HVX_Vector inverses) {
    t = min_u32(t, last);
    return Q6_Vw_equals_Vsf(f32_madd(load_at(row, t), broadcast_word(inverses, t % 32), splat_f32(256.5f)));
}

/* `scales` begins with those of the four tiles. */
ALWAYS_INLINE HVX_Vector facts_of(HVX_Vector codes, HVX_Vector scales) {
    const HVX_Vector field = Q6_V_vand_VV(word_ramp(), splat_u32(7));
    HVX_Vector sums = Q6_Vw_vrmpyacc_VwVbVb(Q6_V_vzero(), codes, splat_u32(0x01010101));
    sums = Q6_Vw_vadd_VwVw(sums, Q6_V_vdelta_VV(sums, splat_u32(0x04040404)));
    sums = Q6_Vw_vadd_VwVw(sums, Q6_V_vdelta_VV(sums, splat_u32(0x08080808)));
    sums = Q6_V_vmux_QVV(Q6_Q_vcmp_eq_VwVw(field, splat_u32(1)), Q6_Vw_vadd_VwVw(sums, Q6_V_vdelta_VV(sums, splat_u32(0x10101010))), sums);
    UNROLL for (uint32_t t = 0; t < 4; t++)
        sums = Q6_V_vmux_QVV(Q6_Q_vcmp_eq_VwVw(word_ramp(), splat_u32(8 * t + 2)), Q6_V_vror_VR(scales, -(int32_t)(28 * t + 8)), sums);
    return sums;
}

void code_activations(struct coded_tiles *x, const uint8_t *row, uint32_t n_tiles, bool split, uint8_t *scratch) {
    for (uint32_t first = 0; first < n_tiles; first += 32) {
        uint32_t count = min_u32(n_tiles - first, 32);
        for (uint32_t i = 0; i < count; i++)
            store_at(scratch, i, f32_abs(load_at(row, first + i)));
        HVX_Vector scales = f32_mul(fold_maxima(scratch, count), splat_f32(1.0f / 127));
        HVX_Vector inverses = Q6_V_vand_QV(bits_above(scales, 0x00800000), f32_reciprocal(scales));
        for (uint32_t t = first; t < first + count; t += 4, x++, scales = Q6_V_vror_VR(scales, 16)) {
            HVX_Vector words[4];
            UNROLL for (uint32_t u = 0; u < 4; u++)
                words[u] = code_tile(row, t + u, n_tiles - 1, inverses);
            HVX_Vector codes = Q6_Vb_vpacke_VhVh(Q6_Vh_vpacke_VwVw(words[3], words[2]), Q6_Vh_vpacke_VwVw(words[1], words[0]));
            hvx_store(x->words, split ? Q6_Vb_vdeal_Vb(codes) : codes);
            hvx_store(x->facts, facts_of(codes, scales));
        }
    }
}
