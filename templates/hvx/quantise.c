/* Each encoder gives a block in the first bytes of a vector. */
#include "quantise.h"

#include "decoders.h"
#include "op.h"

ALWAYS_INLINE HVX_Vector inverse_of(HVX_Vector scale) {
    return Q6_V_vand_QV(bits_above(f32_abs(scale), 0x00800000), f32_reciprocal(scale));
}

ALWAYS_INLINE HVX_Vector words_to_bytes(HVX_Vector words) {
    HVX_Vector halves = Q6_Vh_vpacke_VwVw(words, words);
    return Q6_Vb_vpacke_VhVh(halves, halves);
}

ALWAYS_INLINE HVX_Vector prefixed(HVX_Vector head, uint32_t bytes, HVX_Vector rest) {
    return Q6_V_vmux_QVV(first_bytes(bytes), head, Q6_V_vror_VR(rest, -(int32_t)bytes));
}

ALWAYS_INLINE HVX_Vector pack_codes(HVX_Vector codes, bool has_fifth_bit) {
    HVX_Vector low = Q6_V_vand_VV(codes, splat_u32(15));
    HVX_Vector nibbles = words_to_bytes(Q6_V_vor_VV(low, Q6_Vw_vasl_VwR(Q6_V_vror_VR(low, 64), 4)));
    return has_fifth_bit ? prefixed(or_across(Q6_Vw_vasl_VwVw(Q6_Vuw_vlsr_VuwR(codes, 4), word_ramp())), 4, nibbles)
                         : nibbles;
}

/* The value that lies furthest from zero. */
ALWAYS_INLINE HVX_Vector extreme_of(HVX_Vector x) {
    HVX_Vector size = f32_max_across(f32_abs(x));
    return Q6_V_vor_VV(size, or_across(Q6_V_vand_QV(Q6_Q_vcmp_eq_VwVw(f32_abs(x), size), f32_sign(x))));
}

static HVX_Vector q8_0_block(HVX_Vector x) {
    HVX_Vector scale = f32_mul(f32_max_across(f32_abs(x)), splat_f32(1.0f / 127));
    HVX_Vector size = Q6_Vw_equals_Vsf(f32_madd(f32_abs(x), inverse_of(scale), splat_f32(0.5f)));
    HVX_Vector words = Q6_V_vmux_QVV(bits_above(x, 0x7FFFFFFF), Q6_Vw_vsub_VwVw(Q6_V_vzero(), size), size);
    return prefixed(f32_narrow_twice(scale), 2, words_to_bytes(words));
}

ALWAYS_INLINE HVX_Vector symmetric_block(HVX_Vector x, uint32_t levels) {
    HVX_Vector scale = f32_mul(extreme_of(x), splat_f32(-2.0f / (float)levels));
    HVX_Vector codes = Q6_Vw_equals_Vsf(f32_madd(x, inverse_of(scale), splat_f32((float)levels / 2 + 0.5f)));
    return prefixed(f32_narrow_twice(scale), 2, pack_codes(Q6_Vw_vmin_VwVw(codes, splat_u32(levels - 1)), levels > 16));
}

ALWAYS_INLINE HVX_Vector offset_block(HVX_Vector x, uint32_t levels) {
    HVX_Vector least = f32_min_across(x),
               scale = f32_mul(f32_sub(f32_max_across(x), least), splat_f32(1.0f / (float)(levels - 1)));
    HVX_Vector codes = Q6_Vw_equals_Vsf(f32_madd(f32_sub(x, least), inverse_of(scale), splat_f32(0.5f)));
    return prefixed(f32_narrow(scale, least), 4,
                    pack_codes(Q6_Vw_vmin_VwVw(codes, splat_u32(levels - 1)), levels > 16));
}

/* The index of the nearest of `n` rising values. */
static HVX_Vector nearest_in(const int16_t *table, uint32_t n, HVX_Vector x) {
    HVX_Vector codes = Q6_V_vzero();
    for (uint32_t i = 1; i < n; i++)
        codes =
            Q6_Vw_vsub_VwVw(codes, ones_where(Q6_Q_vcmp_gt_VsfVsf(x, splat_f32((float)(table[i - 1] + table[i]) / 2))));
    return codes;
}

/* Once the codes are chosen, the scale is fitted to them by least squares. */
static HVX_Vector iq4_nl_block(HVX_Vector x) {
    HVX_Vector codes =
        nearest_in(iq4_nl_table, 16, f32_mul(x, inverse_of(f32_mul(extreme_of(x), splat_f32(-1.0f / 127)))));
    HVX_Vector values = bytes_to_f32(Q6_Vb_vlut32_VbVbR(words_to_bytes(codes), hvx_load(iq4_nl_table), 0));
    HVX_Vector scale = f32_mul(f32_sum_across(f32_mul(x, values)), inverse_of(f32_sum_across(f32_mul(values, values))));
    return prefixed(f32_narrow_twice(scale), 2, pack_codes(codes, false));
}

static HVX_Vector mxfp4_block(HVX_Vector x) {
    HVX_Vector exponent =
        Q6_Vw_vmax_VwVw(Q6_Vw_vsub_VwVw(Q6_Vuw_vlsr_VuwR(f32_max_across(f32_abs(x)), 23), splat_u32(2)), splat_u32(1));
    HVX_Vector codes =
        nearest_in(mxfp4_table, 8, f32_mul(f32_abs(x), Q6_Vw_vasl_VwR(Q6_Vw_vsub_VwVw(splat_u32(255), exponent), 23)));
    return prefixed(exponent, 1, pack_codes(Q6_V_vor_VV(codes, Q6_Vuw_vlsr_VuwR(f32_sign(x), 28)), false));
}

static HVX_Vector q4_0_block(HVX_Vector x) { return symmetric_block(x, 16); }
static HVX_Vector q5_0_block(HVX_Vector x) { return symmetric_block(x, 32); }
static HVX_Vector q4_1_block(HVX_Vector x) { return offset_block(x, 16); }
static HVX_Vector q5_1_block(HVX_Vector x) { return offset_block(x, 32); }

static HVX_Vector (*const encoders[HTP_TYPE_INVALID])(HVX_Vector) = {
    [HTP_TYPE_Q4_0] = q4_0_block, [HTP_TYPE_Q4_1] = q4_1_block,     [HTP_TYPE_Q5_0] = q5_0_block,
      [HTP_TYPE_Q5_1] = q5_1_block,
    [HTP_TYPE_Q8_0] = q8_0_block, [HTP_TYPE_IQ4_NL] = iq4_nl_block, [HTP_TYPE_MXFP4] = mxfp4_block,
};

/* Blocks are shifted into `pending`, which is stored each time that it fills. */
void f32_to_blocks(uint8_t *row, uint32_t elements, uint32_t type) {
    const uint32_t block_bytes = tables.types[type].block_bytes;
    HVX_Vector pending = Q6_V_vzero();
    for (uint32_t n = 0, at = 0; n < elements / F32_LANES; n++, at += block_bytes) {
        HVX_Vector block = Q6_V_vror_VR(encoders[type](load_at(row, n)), -(int32_t)at);
        store_at(row, at / VECTOR_BYTES, pending = Q6_V_vmux_QVV(Q6_Q_vsetq_R((int32_t)at), pending, block));
        if (at % VECTOR_BYTES + block_bytes > VECTOR_BYTES)
            store_at(row, at / VECTOR_BYTES + 1, pending = block);
    }
}
