/* Each comparison puts the lesser first, so a row needs no padding to a power of two: a missing
 * partner would never move. */
#include "sort.h"

ALWAYS_INLINE HVX_VectorPred comes_after(struct entries a, struct entries b) {
    return Q6_Q_vcmp_gtor_QVwVw(Q6_Q_vcmp_gtand_QVwVw(Q6_Q_vcmp_eq_VwVw(a.key, b.key), a.place, b.place), a.key, b.key);
}

ALWAYS_INLINE struct entries pick(HVX_VectorPred p, struct entries a, struct entries b) {
    return (struct entries){Q6_V_vmux_QVV(p, a.key, b.key), Q6_V_vmux_QVV(p, a.place, b.place)};
}

/* Lane i gets what lane i ^ flips had. */
ALWAYS_INLINE struct entries partners(struct entries e, uint32_t flips) {
    HVX_Vector control = splat_u32(flips * 0x04040404);
    return (struct entries){Q6_V_vdelta_VV(e.key, control), Q6_V_vdelta_VV(e.place, control)};
}

/* `distance` is the highest bit of `flips`. */
ALWAYS_INLINE struct entries order_lanes(struct entries e, uint32_t flips, uint32_t distance) {
    struct entries other = partners(e, flips);
    return pick(Q6_Q_xor_QQ(comes_after(e, other), bits_above(Q6_V_vand_VV(word_ramp(), splat_u32(distance)), 0)),
                other, e);
}

ALWAYS_INLINE struct entries merge_lanes(struct entries e, uint32_t distance) {
    UNROLL for (; distance; distance /= 2)
        e = order_lanes(e, distance, distance);
    return e;
}

ALWAYS_INLINE void order_vectors(struct row row, uint32_t flips, uint32_t distance, bool mirrored) {
    for (uint32_t i = 0; i < row.vectors; i++) {
        if (i & distance || (i ^ flips) >= row.vectors)
            continue;
        struct entries a = load_entries(row, i), b = load_entries(row, i ^ flips);
        b = mirrored ? partners(b, F32_LANES - 1) : b;
        HVX_VectorPred swap = comes_after(a, b);
        store_entries(row, i, pick(swap, b, a));
        store_entries(row, i ^ flips, mirrored ? partners(pick(swap, a, b), F32_LANES - 1) : pick(swap, a, b));
    }
}

void sort_entries(struct row row) {
    for (uint32_t i = 0; i < row.vectors; i++) {
        struct entries e = load_entries(row, i);
        UNROLL for (uint32_t run = 1; run < F32_LANES; run *= 2)
            e = merge_lanes(order_lanes(e, 2 * run - 1, run), run / 2);
        store_entries(row, i, e);
    }
    for (uint32_t run = 1; run < row.vectors; run *= 2) {
        order_vectors(row, 2 * run - 1, run, true);
        for (uint32_t distance = run / 2; distance; distance /= 2)
            order_vectors(row, distance, distance, false);
        for (uint32_t i = 0; i < row.vectors; i++)
            store_entries(row, i, merge_lanes(load_entries(row, i), F32_LANES / 2));
    }
}
