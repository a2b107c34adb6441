/* One thread owns HMX, and multiplies tiles for all the workers. Each worker's jobs run in order. */
#pragma once

#include "threads.h"
#include "trace.h"

enum { TILE_BYTES = 2048, HMX_BIAS_BYTES = 256, HMX_RING = 8 };

/* out[r][c] = activations[r] x weights[c], where each operand is a run of `depth` tiles. */
struct hmx_job {
    const uint8_t *activations, *weights, *bias;
    uint8_t *out;
    uint32_t rows, columns, depth;
    uint32_t activation_stride, weight_stride; /* Bytes from one run to the next. */
    uint32_t out_row_stride, out_column_stride;
    /* For a residual: activations x low_weights is added too, and then `undo` x each tile of `rounded`, which lies as
     * `out` does. */
    const uint8_t *low_weights, *undo, *rounded;
};

typedef uint32_t hmx_ticket;

struct hmx_port {
    struct hmx_job ring[HMX_RING];
    atomic_uint submitted;
    struct event finished;
    struct event *doorbell;
};

enum hmx_request { HMX_LOCK, HMX_UNLOCK, HMX_STOP };

struct hmx_queue {
    struct hmx_port ports[HTP_OP_MAX_NHVX];
    uint32_t n_ports;
    struct event doorbell, asked, answered;
    enum hmx_request request;
    unsigned resource;
    bool tried, locked;
    enum { HMX_UNPROVEN, HMX_PROVEN, HMX_BROKEN } verdict;
    struct thread thread;
    struct trace trace;
};

MUST_USE bool hmx_queue_start(struct hmx_queue *, uint32_t n_ports, unsigned resource);
void hmx_queue_stop(struct hmx_queue *);

/* Whether HMX is locked. The first op that asks takes the lock, so others do not wait for it. */
bool hmx_queue_lock(struct hmx_queue *);
void hmx_queue_unlock(struct hmx_queue *);

hmx_ticket hmx_submit(struct hmx_port *, const struct hmx_job *);

static inline void hmx_wait(struct hmx_port *port, hmx_ticket ticket) { event_wait(&port->finished, ticket); }
