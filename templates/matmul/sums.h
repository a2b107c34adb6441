/* From HMX's products to results. Each chunk's products are added to the unit's sums in f32, and screened. Where
 * results share a large offset, which a softmax would take away, HMX also gives what fp16 rounded off. After the last
 * chunk, rows that fail the screen are recomputed, and all leave in panels of BO rows. */
#pragma once

#include "product.h"

/* A unit on its way through HMX: a matrix multiply and accumulate. */
struct mma {
    struct unit unit;
    uint32_t stage, place; /* Among the worker's units in a pass. */
    struct hmx_job job;
    uint8_t *w_magnitudes; /* Of each strip, if the weights were scaled. */
    uint32_t unfit_strips; /* A bit for each whose weights may not be finite in fp16. */
    uint32_t submitted;    /* Tiles of rows. */
    hmx_ticket ticket;
};

/* Some rows of a unit. Each strip has a vector of sums in a row, and a vector of floors for 32 rows. */
struct results {
    uint8_t *sums, *floors;
    uint32_t pitch, first, rows;
};

static inline uint8_t *floors_at(const struct product *p, const struct results *at, uint32_t s, uint32_t r) {
    return at->floors + (s * p->job->BN + r) / TILE_SIDE * VECTOR_BYTES;
}

/* Unless the weights are scaled, they are the same for all the units of a stage. */
void note_own_floors(struct product *p, const struct mma *mma, uint32_t first, uint32_t rows, int32_t distance);

void add_products(struct product *p, const struct mma *mma, const struct results *at);

/* After the last chunk: the rows that are not finite, or are below their floors. */
void recompute_failing(struct product *p, const struct mma *mma, const struct results *at);
