/* Feeds HMX with activations. A stage is one chunk of K in one pass over the weights. The workers tile it together:
 * they take turns at panels of BX rows, so its tiles are finished in order. Resident tiles are made in the first pass
 * alone. Others have two slots, which the stages take in turn. */
#pragma once

#include "product.h"

enum { PROGRESS_OF_STAGE = 4096 };

struct cursor {
    uint32_t stage, row;
};

/* Two panels are always on their way. */
struct feeder {
    uint32_t stages, side;
    struct cursor fetching, tiling;
    dma_ticket arrivals[2];
};

static inline uint32_t pass_of_stage(const struct matmul *job, uint32_t stage) { return quotient(stage, job->CHUNKS); }

static inline uint32_t place_in_pass(const struct matmul *job, uint32_t stage) {
    return stage - pass_of_stage(job, stage) * job->CHUNKS;
}

static inline struct chunk chunk_of_stage(const struct matmul *job, uint32_t stage) {
    return chunk_of(job, place_in_pass(job, stage));
}

static inline uint8_t *tiles_of_stage(const struct matmul *job, uint32_t stage) {
    return job->x_tiles +
           (job->RESIDENT ? chunk_of_stage(job, stage).first : stage % 2 * job->BK) * job->BN * job->X_ELEMENT;
}

static inline uint8_t *magnitudes_of_stage(const struct matmul *job, uint32_t stage) {
    return job->magnitudes + (job->RESIDENT ? place_in_pass(job, stage) : stage % 2) * job->BN * VECTOR_BYTES;
}

/* The stage that all must have released before this one is tiled. The first waits for the end of the last product. */
static inline uint32_t predecessor(uint32_t stage) { return stage ? stage - 2 : -1u; }

void start_feeder(struct product *p, struct feeder *feeder, uint32_t stages);

static inline bool can_feed_at_once(const struct product *p, const struct feeder *feeder) {
    const uint32_t stage = feeder->tiling.stage;
    return stage < feeder->stages && stage_is_signalled(p, p->team->released, predecessor(stage));
}

/* Tiles this worker's next panel, once its slot is free. */
void feed(struct product *p, struct feeder *feeder);

static inline uint32_t rows_tiled_by_all(const struct product *p, uint32_t stage) {
    int32_t rows = (int32_t)p->rows;
    for (uint32_t i = 0; i < p->job->WORKERS; i++) {
        int32_t own = (int32_t)(atomic_load(&p->team->progress[i]) - (p->first_stage + stage) * PROGRESS_OF_STAGE);
        rows = own < rows ? own : rows;
    }
    return rows < 0 ? 0 : (uint32_t)rows;
}
