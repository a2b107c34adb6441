#include "panel.h"

#include "blocks.h"
#include "quantise.h"
#include "words.h"

static inline bool has_gaps(const struct tensor *t) {
    return t->ne[0] > 1 && t->nb[0] != tables.types[t->type].block_bytes;
}

/* Elements with gaps between them are moved as the rows of a transfer. */
ALWAYS_INLINE void move(struct dma *dma, uint8_t *panel, uint32_t pitch, const struct tensor *t, struct place at,
                        bool storing) {
    const struct htp_type *type = &tables.types[t->type];
    ddr_address start = row_at(t, at.row, at.i2, at.i3) + (at.column >> type->block_bits) * t->nb[0];
    struct dma_shape shape = {row_bytes(t->type, at.columns), at.rows, pitch, t->nb[1]};
    uint32_t transfers = 1, vtcm_step = pitch, ddr_step = t->nb[1];
    if (has_gaps(t) && at.rows > at.columns) {
        shape.bytes = vtcm_step = type->block_bytes;
        transfers = at.columns, ddr_step = t->nb[0];
    } else if (has_gaps(t)) {
        shape = (struct dma_shape){type->block_bytes, at.columns, type->block_bytes, t->nb[0]};
        transfers = at.rows;
    }
    for (uint32_t i = 0; i < transfers; i++) {
        if (storing)
            dma_store(dma, panel + i * vtcm_step, start + i * ddr_step, shape);
        else
            dma_fetch(dma, panel + i * vtcm_step, start + i * ddr_step, shape);
    }
}

void panel_fetch(struct dma *dma, uint8_t *panel, uint32_t pitch, const struct tensor *t, const struct place *at) {
    uint32_t rows = panel_rows(t, at), columns = t->ne[0] == 1 ? 1 : at->columns;
    struct place part = {.i2 = wrap(at->i2, t->ne[2]), .i3 = wrap(at->i3, t->ne[3])};
    for (uint32_t r = 0; r < rows; r += part.rows) {
        part.row = wrap(at->row + r, t->ne[1]);
        part.rows = min_u32(rows - r, t->ne[1] - part.row);
        for (uint32_t c = 0; c < columns; c += part.columns) {
            part.column = wrap(at->column + c, t->ne[0]);
            part.columns = min_u32(columns - c, t->ne[0] - part.column);
            move(dma, panel + r * pitch + (c ? row_bytes(t->type, c) : 0), pitch, t, part, false);
        }
    }
}

void panel_store(struct dma *dma, const uint8_t *panel, uint32_t pitch, const struct tensor *t,
                 const struct place *at) {
    move(dma, (uint8_t *)panel, pitch, t, *at, true);
}

void panel_fill(uint8_t *row, uint32_t columns, HVX_Vector value) {
    UNROLL_4 for (uint32_t i = 0; i < ceil_div(columns, F32_LANES); i++) store_at(row, i, value);
}

ALWAYS_INLINE struct two_vectors widen(HVX_Vector x, bool is_bf16) {
    if (ARCH_EXTENDED_QFLOAT && !is_bf16) {
        const HVX_Vector in_order = Q6_Vh_vshuff_Vh(x), signs = Q6_V_vand_VV(in_order, splat_u16(0x8000));
        const struct two_vectors wide = f16_widen(in_order);
        return (struct two_vectors){Q6_V_vor_VV(wide.lo, Q6_Vh_vshuffe_VhVh(signs, Q6_V_vzero())),
                                    Q6_V_vor_VV(wide.hi, f32_sign(in_order))};
    }
    struct two_vectors words = halves_of(Q6_Ww_vunpack_Vh(x));
    if (is_bf16)
        return (struct two_vectors){Q6_Vw_vasl_VwR(words.lo, 16), Q6_Vw_vasl_VwR(words.hi, 16)};
    return (struct two_vectors){widen_exactly(words.lo), widen_exactly(words.hi)};
}

/* Backwards, so that nothing is overwritten before it is read. */
ALWAYS_INLINE void widen_row(uint8_t *row, uint32_t vectors, bool is_bf16) {
    uint32_t i = vectors / 2;
    if (vectors % 2)
        store_at(row, 2 * i, widen(load_at(row, i), is_bf16).lo);
    NO_UNROLL for (; i >= 4; i -= 4) {
        struct two_vectors wide[4];
        UNROLL for (uint32_t u = 0; u < 4; u++) wide[u] = widen(load_at(row, i - 4 + u), is_bf16);
        UNROLL for (uint32_t u = 0; u < 8; u++) store_at(row, 2 * i - 8 + u, u % 2 ? wide[u / 2].hi : wide[u / 2].lo);
    }
    NO_UNROLL while (i--) {
        struct two_vectors wide = widen(load_at(row, i), is_bf16);
        store_at(row, 2 * i, wide.lo);
        store_at(row, 2 * i + 1, wide.hi);
    }
}

static inline bool is_small_integer(uint32_t type) {
    return type == HTP_TYPE_I8 || type == HTP_TYPE_U8 || type == HTP_TYPE_I16;
}

/* Backwards, so that nothing is overwritten before it is read. */
NEVER_INLINE void widen_integers(uint8_t *row, uint32_t vectors, uint32_t type) {
    for (uint32_t i = (vectors + 3) / 4; type != HTP_TYPE_I16 && i-- > 0;) {
        const HVX_Vector bytes = load_at(row, i);
        const struct two_vectors halves =
            halves_of(type == HTP_TYPE_I8 ? Q6_Wh_vunpack_Vb(bytes) : Q6_Wuh_vunpack_Vub(bytes));
        store_at(row, min_u32(2 * i + 1, (vectors - 1) / 2), halves.hi);
        store_at(row, 2 * i, halves.lo);
    }
    for (uint32_t i = (vectors + 1) / 2; i-- > 0;) {
        const struct two_vectors words = halves_of(Q6_Ww_vunpack_Vh(load_at(row, i)));
        store_at(row, min_u32(2 * i + 1, vectors - 1), words.hi);
        store_at(row, 2 * i, words.lo);
    }
}

void panel_to_words(uint8_t *panel, uint32_t pitch, uint32_t rows, uint32_t columns, uint32_t type, bool spread) {
    for (uint8_t *row = panel; (type != HTP_TYPE_I32 || spread) && rows--; row += pitch) {
        if (type != HTP_TYPE_I32)
            widen_integers(row, spread ? 1 : ceil_div(columns, F32_LANES), type);
        if (spread)
            panel_fill(row, columns, broadcast_word(load_at(row, 0), 0));
    }
}

void panel_to_f32(uint8_t *panel, uint32_t pitch, uint32_t rows, uint32_t columns, uint32_t type, bool spread) {
    uint32_t vectors = spread ? 1 : ceil_div(columns, F32_LANES);
    for (uint8_t *row = panel; (type != HTP_TYPE_F32 || spread) && rows--; row += pitch) {
        if (type == HTP_TYPE_F16) {
            widen_row(row, vectors, false);
        } else if (type == HTP_TYPE_BF16) {
            widen_row(row, vectors, true);
        } else if (type == HTP_TYPE_I32 || is_small_integer(type)) {
            if (type != HTP_TYPE_I32)
                widen_integers(row, vectors, type);
            NO_UNROLL for (uint32_t i = 0; i < vectors; i++)
                store_at(row, i, Q6_Vsf_equals_Vw(load_at(row, i)));
        } else if (type != HTP_TYPE_F32) {
            blocks_to_f32(row, columns, type);
        }
        if (spread)
            panel_fill(row, columns, broadcast_word(load_at(row, 0), 0));
    }
}

/* To nearest even, in integers: before v79 qfloat rounds to odd. The result is in the low halves. */
ALWAYS_INLINE HVX_Vector narrow_exactly(HVX_Vector x) {
    HVX_Vector size = f32_abs(x), one = splat_u32(1);
    HVX_Vector exponent = Q6_Vuw_vlsr_VuwR(size, 23), kept = Q6_Vw_vmin_VwVw(exponent, splat_u32(113));
    HVX_Vector shift = Q6_Vw_vmin_VwVw(Q6_Vw_vsub_VwVw(splat_u32(113 + 13), kept), splat_u32(30));
    HVX_Vector bits = Q6_Vw_vsub_VwVw(size, Q6_Vw_vasl_VwR(Q6_Vw_vsub_VwVw(kept, one), 23));
    HVX_Vector odd = Q6_V_vand_VV(Q6_Vw_vlsr_VwVw(bits, shift), one);
    HVX_Vector half = Q6_Vw_vsub_VwVw(Q6_Vw_vasl_VwVw(one, Q6_Vw_vsub_VwVw(shift, one)), one);
    HVX_Vector rounded = Q6_Vw_vlsr_VwVw(Q6_Vw_vadd_VwVw(bits, Q6_Vw_vadd_VwVw(half, odd)), shift);
    rounded =
        Q6_V_vmux_QVV(bits_above(size, F32_INFINITY), splat_u32(0x7E00), Q6_Vw_vmin_VwVw(rounded, splat_u32(0x7C00)));
    return Q6_V_vor_VV(rounded, Q6_Vuw_vlsr_VuwR(f32_sign(x), 16));
}

ALWAYS_INLINE HVX_Vector narrow_to_bf16(HVX_Vector x) {
    HVX_Vector odd = Q6_V_vand_VV(Q6_Vuw_vlsr_VuwR(x, 16), splat_u32(1));
    HVX_Vector rounded = Q6_Vw_vadd_VwVw(x, Q6_Vw_vadd_VwVw(odd, splat_u32(0x7FFF)));
    return Q6_V_vmux_QVV(f32_is_nan(x), Q6_V_vor_VV(x, splat_u32(0x400000)), rounded);
}

ALWAYS_INLINE HVX_Vector narrow(HVX_Vector first, HVX_Vector second, bool is_bf16) {
    if (is_bf16)
        return Q6_Vh_vpacko_VwVw(narrow_to_bf16(second), narrow_to_bf16(first));
    if (ARCH_EXTENDED_QFLOAT) {
        HVX_Vector signs = Q6_Vh_vpacko_VwVw(f32_sign(second), f32_sign(first));
        return Q6_V_vor_VV(Q6_Vh_vdeal_Vh(f32_narrow(first, second)), signs);
    }
    return Q6_Vh_vpacke_VwVw(narrow_exactly(second), narrow_exactly(first));
}

ALWAYS_INLINE void narrow_row(uint8_t *row, uint32_t vectors, bool is_bf16) {
    uint32_t i = 0;
    for (; i + 4 <= vectors; i += 4) {
        HVX_Vector a = narrow(load_at(row, i), load_at(row, i + 1), is_bf16),
                   b = narrow(load_at(row, i + 2), load_at(row, i + 3), is_bf16);
        store_at(row, i / 2, a);
        store_at(row, i / 2 + 1, b);
    }
    for (; i < vectors; i += 2)
        store_at(row, i / 2, narrow(load_at(row, i), load_at(row, min_u32(i + 1, vectors - 1)), is_bf16));
}

/* Vectors i and i + 1 of a row, or its last twice. */
ALWAYS_INLINE HVX_Vector words_to_halves(const uint8_t *row, uint32_t i, uint32_t last) {
    return Q6_Vh_vpack_VwVw_sat(load_at(row, min_u32(i + 1, last)), load_at(row, min_u32(i, last)));
}

ALWAYS_INLINE HVX_Vector bytes_of(const uint8_t *words, uint32_t last, bool is_signed) {
    const HVX_Vector low = words_to_halves(words, 0, last), high = words_to_halves(words, 2, last);
    return is_signed ? Q6_Vb_vpack_VhVh_sat(high, low) : Q6_Vub_vpack_VhVh_sat(high, low);
}

ALWAYS_INLINE void words_to_bytes(uint8_t *row, uint32_t last, bool is_signed) {
    uint32_t i = 0;
    NO_UNROLL for (; i + 15 <= last; i += 16) {
        HVX_Vector bytes[4];
        UNROLL for (uint32_t u = 0; u < 4; u++) bytes[u] = bytes_of(row + (i + 4 * u) * VECTOR_BYTES, 3, is_signed);
        UNROLL for (uint32_t u = 0; u < 4; u++) store_at(row, i / 4 + u, bytes[u]);
    }
    NO_UNROLL for (; i <= last; i += 4) store_at(row, i / 4, bytes_of(row + i * VECTOR_BYTES, last - i, is_signed));
}

void panel_from_words(uint8_t *panel, uint32_t pitch, uint32_t rows, uint32_t columns, uint32_t type) {
    const uint32_t last = ceil_div(columns, F32_LANES) - 1;
    for (uint8_t *row = panel; type != HTP_TYPE_I32 && rows--; row += pitch) {
        for (uint32_t i = 0; type == HTP_TYPE_I16 && i <= last; i += 2)
            store_at(row, i / 2, words_to_halves(row, i, last));
        if (type == HTP_TYPE_I8)
            words_to_bytes(row, last, true);
        else if (type == HTP_TYPE_U8)
            words_to_bytes(row, last, false);
    }
}

void panel_from_f32(uint8_t *panel, uint32_t pitch, uint32_t rows, uint32_t columns, uint32_t type) {
    uint32_t vectors = ceil_div(columns, F32_LANES);
    for (uint8_t *row = panel; type != HTP_TYPE_F32 && rows--; row += pitch) {
        if (type == HTP_TYPE_F16) {
            narrow_row(row, vectors, false);
        } else if (type == HTP_TYPE_BF16) {
            narrow_row(row, vectors, true);
        } else if (type == HTP_TYPE_I32 || is_small_integer(type)) {
            for (uint32_t i = 0; i < vectors; i++)
                store_at(row, i, i32_from_f32(load_at(row, i)));
            panel_from_words(row, 0, 1, columns, type);
        } else {
            f32_to_blocks(row, columns, type);
        }
    }
}

/* Many go eight at a time at first, which stay in registers. */
#define FOLDER(name, combine)                                                                                          \
    HVX_Vector name(uint8_t *vectors, uint32_t count) {                                                                \
        int32_t lanes = 1;                                                                                             \
        if (count > 8) {                                                                                               \
            NO_UNROLL for (uint32_t i = 0; i < count; i += 8) {                                                        \
                HVX_Vector x[4];                                                                                       \
                UNROLL for (uint32_t u = 0; u < 4; u++)                                                                \
                    x[u] = FOLD(combine, load_at(vectors, min_u32(i + 2 * u, count - 1)),                              \
                                load_at(vectors, min_u32(i + 2 * u + 1, count - 1)), 1);                               \
                x[0] = FOLD(combine, x[0], x[1], 2), x[2] = FOLD(combine, x[2], x[3], 2);                              \
                store_at(vectors, i / 8, FOLD(combine, x[0], x[2], 4));                                                \
            }                                                                                                          \
            lanes = 8, count = ceil_div(count, 8);                                                                     \
        }                                                                                                              \
        for (; lanes < F32_LANES; lanes *= 2, count = ceil_div(count, 2)) {                                            \
            for (uint32_t i = 0; i < count; i += 2) {                                                                  \
                HVX_Vector a = load_at(vectors, i), b = load_at(vectors, min_u32(i + 1, count - 1));                   \
                store_at(vectors, i / 2, FOLD(combine, a, b, lanes));                                                  \
            }                                                                                                          \
        }                                                                                                              \
        return load_at(vectors, 0);                                                                                    \
    }
FOLDER(fold_sums, ieee_add)
FOLDER(fold_maxima, f32_max)
FOLDER(fold_minima, f32_min)
FOLDER(fold_i32_sums, Q6_Vw_vadd_VwVw)
FOLDER(fold_i32_maxima, Q6_Vw_vmax_VwVw)
FOLDER(fold_i32_minima, Q6_Vw_vmin_VwVw)
