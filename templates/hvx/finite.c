#include "finite.h"

#include "panel.h"

static HVX_Vector specials_in_row(uint8_t *row, uint32_t columns, uint32_t type, bool is_mask) {
    HVX_Vector found = Q6_V_vzero();
    panel_to_f32(row, 0, 1, columns, type, false);
    clear_past(row, 4 * columns);
    for (uint32_t i = 0; i * F32_LANES < columns; i++) {
        const HVX_Vector x = load_at(row, i), allowed = splat_u32(is_mask ? 0x80000000 | F32_INFINITY : 0);
        found = Q6_V_vor_VV(found, Q6_V_vand_QnV(Q6_Q_vcmp_eqor_QVwVw(f32_is_finite(x), x, allowed), x));
    }
    return found;
}

bool is_finite(const struct op *op, const struct tensor *t, bool is_mask) {
    if (!t || is_empty(t))
        return true;
    struct dma *dma = &op->pool->workers[0].dma;
    const uint32_t columns = min_u32(t->ne[0], op->vtcm_bytes / 4 & -F32_LANES);
    HVX_Vector found = Q6_V_vzero();
    vtcm_forget();
    vtcm_declare(op->vtcm, panel_pitch(columns), "row");
    for (uint32_t i3 = 0; i3 < t->ne[3]; i3++) {
        for (uint32_t i2 = 0; i2 < t->ne[2]; i2++) {
            for (uint32_t i1 = 0; i1 < t->ne[1]; i1++) {
                for (uint32_t first = 0; first < t->ne[0]; first += columns) {
                    const struct place at = {first, i1, i2, i3, min_u32(columns, t->ne[0] - first), 1};
                    panel_fetch(dma, op->vtcm, 0, t, &at);
                    dma_drain(dma);
                    found = Q6_V_vor_VV(found, specials_in_row(op->vtcm, at.columns, t->type, is_mask));
                }
            }
        }
    }
    return !first_word(or_across(found));
}

/* Returns the greatest sizes, and all the bits that any size has. */
ALWAYS_INLINE struct two_vectors survey(const uint8_t *rows, uint32_t pitch, uint32_t count, uint32_t columns) {
    HVX_Vector greatest = Q6_V_vzero(), bits = Q6_V_vzero();
    for (uint32_t first = 0; first < columns; first += F32_LANES, rows += VECTOR_BYTES) {
        const HVX_Vector keep = Q6_V_vand_QV(first_bytes(4 * min_u32(columns - first, F32_LANES)),
                                             splat_u32(0x7FFFFFFF));
        for (uint32_t r = 0; r < count; r++) {
            const HVX_Vector size = Q6_V_vand_VV(hvx_load(rows + r * pitch), keep);
            greatest = Q6_Vw_vmax_VwVw(greatest, size), bits = Q6_V_vor_VV(bits, size);
        }
    }
    return (struct two_vectors){greatest, bits};
}

bool has_unsafe_values(const uint8_t *rows, uint32_t pitch, uint32_t count, uint32_t columns) {
    return any_lane(bits_above(survey(rows, pitch, count, columns).lo, bits_of(SAFE_FACTOR)));
}

bool has_ieee_values(const uint8_t *rows, uint32_t pitch, uint32_t count, uint32_t columns) {
    enum { BITS_PAST_SMALL_INTEGERS = 0x3FFF };
    const struct two_vectors found = survey(rows, pitch, count, columns);
    return any_lane(bits_above(found.lo, bits_of(SAFE_FACTOR))) ||
        !(first_word(or_across(found.hi)) & BITS_PAST_SMALL_INTEGERS);
}
