#include "blocks.h"

#include "decoders.h"
#include "op.h"

/* A group is 32 elements of a block. */
struct block {
    const uint8_t *row;
    uint32_t start, last_vector;
};

ALWAYS_INLINE HVX_Vector bytes_at(struct block b, uint32_t offset) {
    return load_from_row(b.row, b.start + offset, b.last_vector);
}
ALWAYS_INLINE HVX_Vector half_at(struct block b, uint32_t offset) {
    return f16_widen(broadcast_bytes(bytes_at(b, offset), 0, 2)).lo;
}
ALWAYS_INLINE uint32_t byte_at(struct block b, uint32_t offset) { return b.row[b.start + offset]; }
ALWAYS_INLINE HVX_Vector above_nibble(HVX_Vector low, HVX_Vector high) {
    return Q6_V_vor_VV(low, Q6_Vh_vasl_VhR(high, 4));
}

/* Sixteen bytes hold the first codes in their low halves, and the others in their high. */
ALWAYS_INLINE HVX_Vector nibbles_at(struct block b, uint32_t offset) {
    HVX_Vector packed = bytes_at(b, offset);
    return Q6_V_vmux_QVV(first_bytes(16), bit_field(packed, 0, 4), Q6_V_vror_VR(bit_field(packed, 4, 4), -16));
}

/* A word for each of 32 fields of 1 or 2 bits, which lie one after the other. */
ALWAYS_INLINE HVX_Vector fields_at(struct block b, uint32_t offset, uint32_t bits) {
    HVX_Vector packed = bytes_at(b, offset),
               shifts = Q6_V_vand_VV(Q6_Vw_vasl_VwR(word_ramp(), (int32_t)bits - 1), splat_u32(31));
    HVX_Vector words =
        Q6_V_vmux_QVV(first_bytes(VECTOR_BYTES / bits), broadcast_word(packed, 0), broadcast_word(packed, 1));
    return Q6_V_vand_VV(Q6_Vw_vlsr_VwVw(words, shifts), splat_u32((1u << bits) - 1));
}

ALWAYS_INLINE HVX_Vector plain_group(struct block b, bool has_minimum, bool has_fifth_bit) {
    const uint32_t header = has_minimum ? 4 : 2;
    HVX_Vector codes = bytes_to_words(nibbles_at(b, header + 4 * has_fifth_bit)).lo;
    if (has_fifth_bit)
        codes = Q6_V_vor_VV(codes, Q6_Vw_vasl_VwR(fields_at(b, header, 1), 4));
    if (has_minimum)
        return f32_madd(Q6_Vsf_equals_Vw(codes), half_at(b, 0), half_at(b, 2));
    return f32_mul(Q6_Vsf_equals_Vw(Q6_Vw_vsub_VwVw(codes, splat_u32(has_fifth_bit ? 16 : 8))), half_at(b, 0));
}

ALWAYS_INLINE HVX_Vector narrow_group(struct block b, uint32_t group, uint32_t bits) {
    HVX_Vector codes = Q6_Vw_vasl_VwR(fields_at(b, 2 + 4 * bits * group, bits), bits == 1);
    return f32_mul(Q6_Vsf_equals_Vw(Q6_Vw_vsub_VwVw(codes, splat_u32(1))), half_at(b, 0));
}

ALWAYS_INLINE HVX_Vector looked_up_at(struct block b, uint32_t offset, const int16_t *table) {
    return bytes_to_f32(Q6_Vb_vlut32_VbVbR(nibbles_at(b, offset), hvx_load(table), 0));
}

static HVX_Vector q8_0_group(struct block b) { return f32_mul(bytes_to_f32(bytes_at(b, 2)), half_at(b, 0)); }

/* Twelve bytes hold a scale and a minimum of six bits for each group. `which` is 0 or 1. */
static uint32_t six_bits(struct block b, uint32_t group, uint32_t which) {
    uint32_t own = byte_at(b, 4 + 4 * which + group % 4);
    return group < 4 ? own & 63 : (byte_at(b, 8 + group) >> 4 * which & 15) | own >> 6 << 4;
}

static HVX_Vector q4_k_or_q5_k_group(struct block b, uint32_t group, bool has_fifth_bit) {
    HVX_Vector codes = bit_field(bytes_at(b, (has_fifth_bit ? 48 : 16) + group / 2 * 32), group % 2 * 4, 4);
    if (has_fifth_bit)
        codes = above_nibble(codes, bit_field(bytes_at(b, 16), group, 1));
    HVX_Vector scale = f32_mul(half_at(b, 0), splat_f32((float)six_bits(b, group, 0)));
    return f32_madd(bytes_to_f32(codes), scale, f32_mul(half_at(b, 2), splat_f32(-(float)six_bits(b, group, 1))));
}

static HVX_Vector q6_k_group(struct block b, uint32_t group) {
    HVX_Vector low = bit_field(bytes_at(b, group / 4 * 64 + group % 2 * 32), group / 2 % 2 * 4, 4);
    HVX_Vector codes = above_nibble(low, bit_field(bytes_at(b, 128 + group / 4 * 32), group % 4 * 2, 2));
    HVX_Vector scales = Q6_V_vmux_QVV(first_bytes(64), splat_f32((int8_t)byte_at(b, 192 + 2 * group)),
                                      splat_f32((int8_t)byte_at(b, 193 + 2 * group)));
    return f32_mul(bytes_to_f32(bytes_less(codes, 32)), f32_mul(scales, half_at(b, 208)));
}

/* Each type gets a loop of its own, over four groups at a time. Backwards, no block is overwritten before it is
 * read. */
#define DECODER(name, groups, bytes, group)                                                    \
    NEVER_INLINE void decode_##name(uint8_t *row, uint32_t n_groups) {                         \
        const uint32_t last = (n_groups / groups * bytes - 1) / VECTOR_BYTES;                  \
        NO_UNROLL for (uint32_t end = round_up(n_groups, 4); end; end -= 4) {                  \
            HVX_Vector values[4];                                                              \
            UNROLL for (uint32_t u = 0; u < 4; u++) {                                          \
                const uint32_t n = min_u32(end - 4 + u, n_groups - 1), g = n % groups;         \
                const struct block b = {row, n / groups * bytes, last};                        \
                values[u] = ((void)g, group);                                                  \
            }                                                                                  \
            UNROLL for (uint32_t u = 0; u < 4; u++)                                            \
                store_at(row, min_u32(end - 4 + u, n_groups - 1), values[u]);                  \
        }                                                                                      \
    }

DECODER(q1_0, 4, 18, narrow_group(b, g, 1))
DECODER(q2_0, 2, 18, narrow_group(b, g, 2))
DECODER(q4_0, 1, 18, plain_group(b, false, false))
DECODER(q4_1, 1, 20, plain_group(b, true, false))
DECODER(q5_0, 1, 22, plain_group(b, false, true))
DECODER(q5_1, 1, 24, plain_group(b, true, true))
DECODER(q8_0, 1, 34, q8_0_group(b))
DECODER(q4_k, 8, 144, q4_k_or_q5_k_group(b, g, false))
DECODER(q5_k, 8, 176, q4_k_or_q5_k_group(b, g, true))
DECODER(q6_k, 8, 210, q6_k_group(b, g))
DECODER(iq4_nl, 1, 18, f32_mul(looked_up_at(b, 2, iq4_nl_table), half_at(b, 0)))
DECODER(mxfp4, 1, 17, f32_mul(looked_up_at(b, 1, mxfp4_table), splat_u32((max_u32(byte_at(b, 0), 1) - 1) << 23)))

static void (*const decoders[HTP_TYPE_INVALID])(uint8_t *, uint32_t) = {
    [HTP_TYPE_Q1_0] = decode_q1_0, [HTP_TYPE_Q2_0] = decode_q2_0,     [HTP_TYPE_Q4_0] = decode_q4_0,
    [HTP_TYPE_Q4_1] = decode_q4_1, [HTP_TYPE_Q5_0] = decode_q5_0,     [HTP_TYPE_Q5_1] = decode_q5_1,
    [HTP_TYPE_Q8_0] = decode_q8_0, [HTP_TYPE_Q4_K] = decode_q4_k,     [HTP_TYPE_Q5_K] = decode_q5_k,
    [HTP_TYPE_Q6_K] = decode_q6_k, [HTP_TYPE_IQ4_NL] = decode_iq4_nl, [HTP_TYPE_MXFP4] = decode_mxfp4,
};

void blocks_to_f32(uint8_t *row, uint32_t elements, uint32_t type) {
    decoders[type](row, elements / F32_LANES);
}
