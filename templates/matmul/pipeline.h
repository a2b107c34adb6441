/* A worker's way through its units on HMX, in fp16 or in integers. */
#pragma once

#include "feed.h"
#include "sums.h"

/* Up to two units are at HMX, and the weights of AHEAD more may be on their way. */
struct pipeline {
    struct mma mmas[4];
    struct feeder feeder;
    uint32_t stages, per_pass, next_stage, next_place;
    uint32_t fetched, prepared, multiplied; /* Units. */
    uint32_t released;                      /* Stages. */
    uint32_t screened;                      /* One past the stage whose floors are in `own_floors`. */
    uint32_t joined;                        /* Columns of results that wait for those of the next unit. */
    dma_ticket stored;
};

void start_pipeline(struct product *p, struct pipeline *line);
void end_pipeline(struct product *p, struct pipeline *line);

/* The next one's weights, if there is room. */
void fetch_unit(struct product *p, struct pipeline *line);

/* The last stage that must be tiled for an MMA. */
static inline uint32_t stage_needed(const struct pipeline *line, const struct mma *mma) {
    return min_u32(mma->stage, line->feeder.stages - 1);
}

/* Tiles activations meanwhile. */
void await_hmx(struct product *p, struct pipeline *line, hmx_ticket ticket);

void release_before(struct product *p, struct pipeline *line, uint32_t stage);

/* Where a unit's sums are. */
struct destination {
    struct results results; /* From its first row on. */
    struct unit all;        /* With the units before it whose results leave with its own. */
    uint32_t earlier;       /* Their columns. */
    bool leaves;
};

/* Waits until it may be written. */
struct destination take_destination(struct product *p, struct pipeline *line, const struct mma *mma);

/* Up to BO rows. */
static inline struct results block_of(const struct product *p, const struct destination *to, uint32_t first) {
    const struct results *all = &to->results;
    return (struct results){all->sums + first * all->pitch, all->floors + 4 * first, all->pitch, first,
                            min_u32(p->job->BO, p->rows - first)};
}

/* Sends it on its way, if it is complete. */
void finish_block(struct product *p, struct pipeline *line, const struct destination *to, const struct results *block);
