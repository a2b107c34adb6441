#include "blocks.h"

#include "op.h"

enum { MAX_GROUPS = 8 };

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

static HVX_Vector q4_0_group(struct block b) {
    HVX_Vector packed = bytes_at(b, 2);
    HVX_Vector codes =
        Q6_V_vmux_QVV(first_bytes(16), bit_field(packed, 0, 4), Q6_V_vror_VR(bit_field(packed, 4, 4), -16));
    return f32_mul(bytes_to_f32(bytes_less(codes, 8)), half_at(b, 0));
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

void blocks_to_f32(uint8_t *row, uint32_t elements, uint32_t type) {
    const struct htp_type format = htp_types[type];
    uint32_t groups = format.block_elements / F32_LANES, last = (row_bytes(type, elements) - 1) / VECTOR_BYTES;
    for (uint32_t n = elements / format.block_elements; n-- > 0;) {
        struct block b = {row, n * format.block_bytes, last};
        HVX_Vector values[MAX_GROUPS];
        for (uint32_t g = 0; g < groups; g++)
            values[g] = type == HTP_TYPE_Q4_0   ? q4_0_group(b)
                        : type == HTP_TYPE_Q8_0 ? q8_0_group(b)
                        : type == HTP_TYPE_Q6_K ? q6_k_group(b, g)
                                                : q4_k_or_q5_k_group(b, g, type == HTP_TYPE_Q5_K);
        for (uint32_t g = 0; g < groups; g++)
            store_at(row, n * groups + g, values[g]);
    }
}

/* Blocks are shifted into `pending`, which is stored each time that it fills. */
void f32_to_q8_0(uint8_t *row, uint32_t elements) {
    const uint32_t block_bytes = htp_types[HTP_TYPE_Q8_0].block_bytes;
    HVX_Vector pending = Q6_V_vzero();
    for (uint32_t n = 0, at = 0; n < elements / F32_LANES; n++, at += block_bytes) {
        HVX_Vector x = load_at(row, n), scale = f32_mul(f32_max_across(f32_abs(x)), splat_f32(1.0f / 127));
        HVX_Vector inverse = Q6_V_vand_QV(bits_above(scale, 0x00800000), f32_reciprocal(scale));
        HVX_Vector size = Q6_Vw_equals_Vsf(f32_madd(f32_abs(x), inverse, splat_f32(0.5f)));
        HVX_Vector words = Q6_V_vmux_QVV(bits_above(x, 0x7FFFFFFF), Q6_Vw_vsub_VwVw(Q6_V_vzero(), size), size);
        HVX_Vector halves = Q6_Vh_vpacke_VwVw(words, words), codes = Q6_Vb_vpacke_VhVh(halves, halves);
        HVX_Vector block = Q6_V_vmux_QVV(first_bytes(2), f32_narrow_twice(scale), Q6_V_vror_VR(codes, -2));
        block = Q6_V_vror_VR(block, -(int32_t)at);
        store_at(row, at / VECTOR_BYTES, pending = Q6_V_vmux_QVV(Q6_Q_vsetq_R((int32_t)at), pending, block));
        if (at % VECTOR_BYTES + block_bytes > VECTOR_BYTES)
            store_at(row, at / VECTOR_BYTES + 1, pending = block);
    }
}
