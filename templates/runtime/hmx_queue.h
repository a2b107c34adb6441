/* One thread owns HMX, and runs all the workers' jobs in the order in which they came. */
#pragma once

#include "hmx_job.h"
#include "threads.h"
#include "trace.h"

enum { HMX_RING = 32 };

typedef uint32_t hmx_ticket;

struct hmx_slot {
    atomic_uint ticket; /* Set once the job is whole. */
    struct hmx_job job;
};

enum hmx_request { HMX_LOCK, HMX_UNLOCK, HMX_STOP };

struct hmx_queue {
    struct event finished;
    struct trace trace;
    struct hmx_slot ring[HMX_RING];
    atomic_uint taken;
    struct event doorbell, asked, answered;
    enum hmx_request request;
    unsigned resource;
    bool tried, locked;
    bool reloads_results; /* A job may multiply by a tile straight after storing it. */
    bool is_probed, has_fp16, has_integers;
    bool keeps_to_fp16; /* The host wants no weights requantised. */
    struct thread thread;
};

MUST_USE bool hmx_queue_start(struct hmx_queue *, unsigned resource);
void hmx_queue_stop(struct hmx_queue *);

/* Whether HMX is locked. The first op that asks takes the lock, so others do not wait for it. */
bool hmx_queue_lock(struct hmx_queue *);
void hmx_queue_unlock(struct hmx_queue *);

hmx_ticket hmx_submit(struct hmx_queue *, const struct hmx_job *);

static inline bool hmx_has_finished(struct hmx_queue *queue, hmx_ticket ticket) {
    return (int32_t)(event_count(&queue->finished) - ticket) >= 0;
}

static inline void hmx_wait(struct hmx_queue *queue, hmx_ticket ticket) { event_wait(&queue->finished, ticket); }
