/* The HVX workers. The thread that reads the queue is worker 0, so a small op wakes nobody. */
#pragma once

#include "dma.h"
#include "hmx_queue.h"

struct worker {
    struct dma dma;
    uint32_t index;
    struct hmx_port *hmx;
    struct trace trace;
    struct pool *pool;
    struct event wake;
    struct thread thread;
};

typedef void task(void *job, struct worker *);

struct pool {
    struct worker workers[HTP_OP_MAX_NHVX];
    uint32_t size;
    task *task; /* Null tells the workers to end. */
    void *job;
    struct event finished;
};

MUST_USE bool pool_start(struct pool *, uint32_t size, struct hmx_queue *);
void pool_stop(struct pool *);

/* Runs `task` on the first `n` workers, and returns when they and their DMA have finished. */
void pool_run(struct pool *, uint32_t n, task *, void *job);

/* Where share `index` of `n` begins, when `total` items are dealt out as evenly as they can be. */
static inline uint32_t share_start(uint32_t total, uint32_t index, uint32_t n) {
    uint32_t each = total / n;
    return each * index + min_u32(index, total - each * n);
}
