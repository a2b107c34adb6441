#include "screen.h"

/* By chance, eight sizes this close would turn up once in 10^8 times. */
enum { NEARLY_EQUAL = DOUBLING / 4 };

ALWAYS_INLINE struct bounds fold_eight(const uint8_t *rows, uint32_t pitch, HVX_Vector keep) {
    HVX_Vector x[8];
    UNROLL for (uint32_t u = 0; u < 8; u++)
        x[u] = hvx_load(rows + u * pitch);
    return bounds_of_eight(x, keep);
}

struct screening {
    HVX_Vector sizes, offsets;
};

/* Zeros are not alike, since they have nothing to lose. */
ALWAYS_INLINE HVX_VectorPred are_alike(struct bounds b) {
    return Q6_Q_vcmp_gt_VhVh(Q6_Vh_vmin_VhVh(b.least, splat_u16(NEARLY_EQUAL)), Q6_Vh_vsub_VhVh(b.most, b.least));
}

ALWAYS_INLINE struct screening fold_eights(const struct bounds eights[4]) {
    const struct bounds early = fold_bounds(eights[0], eights[1], 4), late = fold_bounds(eights[2], eights[3], 4);
    const HVX_Vector halves = FOLD(Q6_Vh_vmax_VhVh, early.most, late.most, 8);
    return (struct screening){Q6_Vh_vmax_VhVh(halves, Q6_V_vror_VR(halves, 64)),
                              ones_where(Q6_Q_or_QQ(are_alike(early), are_alike(late)))};
}

HVX_Vector sizes_of_rows(const uint8_t *rows, uint32_t pitch, uint32_t count, HVX_Vector lanes) {
    const HVX_Vector keep = Q6_V_vand_VV(lanes, splat_u16(0x7FFF));
    struct bounds eights[4];
    UNROLL for (uint32_t g = 0; g < 4; g++)
        eights[g] = g == 0 || 8 * g < count ? fold_eight(rows + 8 * g * pitch, pitch, keep) : eights[0];
    return fold_eights(eights).sizes;
}

void bound_rows(const struct sums_to_screen *s) {
    const HVX_Vector keep = size_mask(s->lanes);
    NO_UNROLL for (uint32_t g = 0; 8 * g < s->rows; g++)
        store_bounds(s->bounds + g * BOUNDS_BYTES, fold_eight(s->sums + 8 * g * s->pitch, s->pitch, keep));
}

uint32_t screen_sums(const struct sums_to_screen *given) {
    const struct sums_to_screen s = *given;
    const uint8_t *earlier_floors = s.is_first ? s.own_floors : s.floors;
    for (uint32_t g = ceil_div(s.rows, 8); g % 4; g++)
        store_bounds(s.bounds + g * BOUNDS_BYTES, (struct bounds){Q6_V_vzero(), Q6_V_vzero()});
    HVX_Vector findings = Q6_V_vzero();
    NO_UNROLL for (uint32_t i = 0; i * TILE_SIDE < s.rows; i++) {
        const uint32_t count = min_u32(s.rows - i * TILE_SIDE, TILE_SIDE);
        struct bounds eights[4];
        UNROLL for (uint32_t g = 0; g < 4; g++)
            eights[g] = (struct bounds){load_at(s.bounds, 8 * i + 2 * g), load_at(s.bounds, 8 * i + 2 * g + 1)};
        const struct screening found = fold_eights(eights);
        const HVX_Vector floors = Q6_Vh_vmax_VhVh(load_at(s.own_floors, i), load_at(earlier_floors, i));
        const HVX_Vector failing = failing_rows(found.sizes, floors, count);
        store_at(s.floors, i, floors_after(floors, found.sizes));
        findings = Q6_V_vor_VV(findings, Q6_V_vor_VV(Q6_V_vand_VV(found.offsets, splat_u16(HAS_OFFSET)),
                                                     Q6_V_vand_VV(failing, splat_u16(HAS_FAILING_ROW))));
    }
    const uint32_t both = first_word(or_across(findings));
    return (both | both >> 16) & 0xFFFF;
}

uint32_t bits_of_rows(HVX_Vector failing) {
    const HVX_Vector words = Q6_V_lo_W(Q6_Ww_vunpack_Vh(failing));
    return first_word(or_across(Q6_V_vand_VV(words, Q6_Vw_vasl_VwVw(splat_u32(1), word_ramp()))));
}
