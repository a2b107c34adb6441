/* A bitonic sort of keys with their places. Equal keys keep their order, since places break the tie. */
#pragma once

#include "elementary.h"

struct entries {
    HVX_Vector key, place;
};

struct row {
    uint8_t *keys, *places;
    uint32_t vectors;
    uint8_t *overflow; /* A row of 2^20 would just overfill VTCM, so the places past `held` lie here. */
    uint32_t held;
};

ALWAYS_INLINE uint8_t *places_at(struct row row, uint32_t i) {
    return i < row.held ? row.places + i * VECTOR_BYTES : row.overflow + (i - row.held) * VECTOR_BYTES;
}

ALWAYS_INLINE struct entries load_entries(struct row row, uint32_t i) {
    return (struct entries){load_at(row.keys, i), hvx_load(places_at(row, i))};
}

ALWAYS_INLINE void store_entries(struct row row, uint32_t i, struct entries e) {
    store_at(row.keys, i, e.key);
    hvx_store(places_at(row, i), e.place);
}

/* Keys order as integers. Both zeros are one key, and NaN comes last. */
ALWAYS_INLINE struct entries first_entries(HVX_Vector x, uint32_t i, uint32_t count, bool descending) {
    HVX_Vector size = f32_abs(x), place = words_from(i * F32_LANES);
    HVX_Vector key =
        Q6_V_vmux_QVV(bits_above(descending ? f32_neg(x) : x, 0x7FFFFFFF), Q6_Vw_vsub_VwVw(Q6_V_vzero(), size), size);
    return (struct entries){nan_where(Q6_Q_or_QQn(f32_is_nan(x), bits_below(place, count)), key), place};
}

void sort_entries(struct row);
