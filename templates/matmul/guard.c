#include "guard.h"

#include "feed.h"
#include "screen.h"
#include "wide_rows.h"

enum { FINER_FLOORS = 2 * DOUBLING }; /* For the bound of plain precision. */

void note_rows(struct product *p, const struct mma *mma, struct flatness *flatness) {
    const uint8_t *notes = magnitudes_of_stage(p->job, mma->stage);
    const uint32_t tiles = ceil_div(p->rows, TILE_SIDE);
    for (uint32_t i = 0; i < tiles; i++) {
        const struct row_notes rows = notes_of_rows(notes + i * TILE_SIDE * VECTOR_BYTES,
                                                    min_u32(p->rows - i * TILE_SIDE, TILE_SIDE), mma->unit.k.tiles);
        store_at(p->buffers.own_floors, i,
                 Q6_V_vmux_QVV(first_bytes(64), rows.floors, Q6_V_vror_VR(rows.exposure, 64)));
        store_at(p->buffers.columns, i,
                 raise_size(Q6_V_vzero(), halves_of(Q6_Wh_vshuffoe_VhVh(rows.flatness, Q6_V_vzero()))));
    }
    union lanes greatest;
    hvx_store(&greatest, fold_i32_maxima(p->buffers.columns, tiles));
    memcpy(flatness->greatest, greatest.floats, sizeof flatness->greatest);
}

/* How many times ggml's error a product may have, by an estimate that errs high. The accuracy rule allows four in each
 * row, or the op's bound. So short rows need a margin, since their error varies more, and so do weights that are
 * coarser than normal ones. */
static inline float tolerated(uint32_t columns, float coarseness) {
    return (coarseness <= 17 ? 4.4f : 3.2f) * (float)columns / (float)(columns + 160);
}

uint32_t tiles_to_refine(const struct product *p, const struct unit *unit, const struct requantised *strips,
                         const struct flatness *flatness) {
    float coarseness = 0;
    uint32_t chosen = 0;
    for (uint32_t s = 0; s * TILE_SIDE < unit->count; s++) {
        if (p->job->FINE || strips[s].largest >= UNBOUNDED_SIZE)
            return ~0u;
        if (strips[s].coarseness > coarseness)
            coarseness = strips[s].coarseness;
    }
    const float most = tolerated(unit->part->w->ne[1], coarseness);
    for (uint32_t i = 0; i * TILE_SIDE < p->rows; i++)
        chosen |= (uint32_t)(coarseness * flatness->greatest[i] > most) << i;
    return chosen;
}

/* Only exposed rows have any: the others are as good as ggml's, whatever their size. */
void raise_floors(struct product *p, const struct requantised *strip, const struct results *block, uint32_t s,
                  uint32_t r) {
    const HVX_Vector own = load_at(p->buffers.own_floors, (block->first + r) / TILE_SIDE);
    const uint16_t safe = (uint16_t)(2 * SIZE_OF_ONE - (bits_of(strip->coarseness) >> 16));
    const HVX_VectorPred is_exposed =
        Q6_Q_and_QQ(first_bytes(64), Q6_Q_vcmp_gt_VhVh(Q6_V_vror_VR(own, 64), splat_u16(safe)));
    const int32_t distance = SIZE_OF_ONE - (int32_t)strip->largest - (p->job->FINE ? FINER_FLOORS : 0);
    const HVX_Vector floors = strip->largest >= UNBOUNDED_SIZE ? splat_u16(UNBOUNDED_SIZE)
                                                               : Q6_V_vand_QV(is_exposed, floors_under(own, distance));
    hvx_store(floors_at(p, block, s, r), Q6_Vh_vmax_VhVh(hvx_load(floors_at(p, block, s, r)), floors));
}

/* Before v79, a sum with an addend that is not finite is not to be trusted either. */
bool needs_screen(const struct product *p, const struct unit *unit, const struct results *block) {
    HVX_Vector any = Q6_V_vzero();
    for (uint32_t s = 0; s * TILE_SIDE < unit->count; s++)
        for (uint32_t r = 0; r < block->rows; r += TILE_SIDE)
            any = Q6_V_vor_VV(any, hvx_load(floors_at(p, block, s, r)));
    return (!ARCH_EXTENDED_QFLOAT && unit->part->addend) || any_word(bits_above(Q6_Vuw_vlsr_VuwR(any, 1), 0));
}
