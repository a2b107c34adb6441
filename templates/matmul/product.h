/* What every part of a product shares. */
#pragma once

#include "dot.h"
#include "gather.h"
#include "matmul.h"
#include "prefetch.h"
#include "widening.h"

enum { MAX_CODED = 32768 / (4 * TILE_SIDE) + 4 * HTP_OP_MAX_NHVX };

/* What the workers share. */
struct team {
    const struct matmul *job;
    const struct weight_format *format;                      /* Null for float weights in rows. */
    struct box shares[HTP_OP_MAX_OUTPUTS];                   /* They differ only in their columns. */
    const struct prefetched *prefetched[HTP_OP_MAX_OUTPUTS]; /* Null for a part that is fetched from DDR. */
    uint32_t padded_rows[HTP_OP_MAX_OUTPUTS];                /* Of each share, up to whole units. */
    struct coded_tiles *coded;          /* On the stack, since the scalar core reads VTCM slowly. */
    struct event tiled[2], released[2]; /* Each worker signals both for every stage, by the stage's parity. */
    atomic_uint progress[HTP_OP_MAX_NHVX];
    bool is_idle; /* This device has no share. */
    atomic_uint draws;
    atomic_uint unsafe_stage; /* One past the last whose activations, as codes, lost an infinity or NaN. */
};

/* One weight matrix of each part, times some rows of activations. */
struct product {
    const struct matmul *job;
    struct team *team;
    struct worker *worker;
    struct matmul_buffers buffers;
    uint32_t rank; /* In the team. */
    atomic_uint *draws;
    uint32_t drawn, passed; /* Numbers of products, for a worker that is alone. */
    uint32_t w2, w3, i2, i3;
    uint32_t first_row, rows;
    const uint32_t *uses; /* With experts, row r is token uses[r] / PER_TOKEN, in slot uses[r] % PER_TOKEN. */
    uint32_t first_stage; /* A stage is the life of one set of prepared activations. They count on through the op. */
};

static inline void signal_stage(const struct product *p, struct event by_parity[2], uint32_t stage) {
    event_signal(&by_parity[(p->first_stage + stage) % 2]);
}

static inline uint32_t signals_until(const struct product *p, uint32_t stage) {
    return (p->first_stage + stage + 2) / 2 * p->job->WORKERS;
}

static inline bool stage_is_signalled(const struct product *p, struct event by_parity[2], uint32_t stage) {
    return event_count(&by_parity[(p->first_stage + stage) % 2]) >= signals_until(p, stage);
}

/* Waits for all the workers. The two stages before the first count as signalled. */
static inline void await_stage(const struct product *p, struct event by_parity[2], uint32_t stage) {
    event_wait(&by_parity[(p->first_stage + stage) % 2], signals_until(p, stage));
}

/* Some of K. */
struct chunk {
    uint32_t first, size, tiles;
};

/* The short chunk comes first, so that work begins sooner. */
static inline struct chunk chunk_of(const struct matmul *job, uint32_t index) {
    const uint32_t end = job->FIRST_CHUNK + index * job->BK, first = index ? end - job->BK : 0;
    const uint32_t size = min_u32(end, job->K) - first;
    return (struct chunk){first, size, ceil_div(size, TILE_SIDE)};
}

/* A unit of work is a chunk of up to BM rows of one part's weights. The workers take turns at those rows. The
 * JOINT units of the same rows follow each other. */
struct unit {
    const struct matmul_part *part;
    uint32_t first, count;
    struct chunk k;
    uint8_t *staged;
    dma_ticket fetched;          /* Of the first piece, if it comes in pieces. */
    const struct tensor *addend; /* Null unless one was fetched. */
    dma_ticket addend_fetched;   /* Or the epilogue's operands. */
    bool in_pieces, is_last;     /* The second: of its part. */
};

static inline bool find_unit(const struct product *p, uint32_t n, struct chunk k, struct unit *unit) {
    const struct team *team = p->team;
    const uint32_t joint = p->job->JOINT, turn = joint == 2 ? n / 2 : quotient(n, joint), term = n - turn * joint;
    uint32_t BM = p->job->BM, row = (p->rank + turn * p->job->WORKERS) * BM;
    for (uint32_t i = 0; i < p->job->n_parts; i++) {
        const uint32_t rows = team->shares[i].count[0];
        if (row < rows) {
            *unit = (struct unit){.part = &p->job->parts[i + term],
                                  .first = team->shares[i].first[0] + row,
                                  .count = min_u32(BM, rows - row),
                                  .k = k,
                                  .is_last = rows - row <= BM};
            return true;
        }
        if (i + 1 < p->job->n_parts)
            row -= team->padded_rows[i];
    }
    return false;
}

/* Whether the results are known once it has been multiplied. */
static inline bool completes(const struct matmul *job, const struct unit *unit) {
    return unit->k.first + unit->k.size == job->K && (job->JOINT == 1 || unit->part == &job->parts[job->JOINT - 1]);
}

/* In a pass, a worker takes as many units as it has sums for. */
static inline uint32_t count_passes(const struct team *team, uint32_t *per_pass) {
    const struct matmul *job = team->job;
    uint32_t units = 0;
    for (uint32_t i = 0; i < job->n_parts; i++)
        units += ceil_div(team->shares[i].count[0], job->BM);
    const uint32_t each = ceil_div(units, job->WORKERS), passes = job->CHUNKS > 1 ? ceil_div(each, job->BU) : 1;
    *per_pass = ceil_div(each, passes) * job->JOINT;
    return passes;
}

static inline struct unit strip_of(const struct unit *unit, uint32_t s) {
    return (struct unit){.part = unit->part,
                         .first = unit->first + s * TILE_SIDE,
                         .count = min_u32(unit->count - s * TILE_SIDE, TILE_SIDE),
                         .k = unit->k};
}
