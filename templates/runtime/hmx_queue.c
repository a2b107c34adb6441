#include "hmx_queue.h"

enum { LONGEST_RUN = 32 };

ALWAYS_INLINE void multiply_run(const uint8_t *activations, const uint8_t *weights, uint32_t depth) {
    uint32_t k = 0;
    for (; depth - k > LONGEST_RUN; k += LONGEST_RUN)
        hmx_multiply(activations + k * TILE_BYTES, weights + k * TILE_BYTES, LONGEST_RUN);
    hmx_multiply(activations + k * TILE_BYTES, weights + k * TILE_BYTES, depth - k);
}

ALWAYS_INLINE void multiply(const struct hmx_job job, bool residual) {
    hmx_load_bias(job.bias);
    for (uint32_t c = 0; c < job.columns; c++) {
        const uint8_t *activations = job.activations, *weights = job.weights + c * job.weight_stride;
        uint8_t *out = job.out + c * job.out_column_stride;
        for (uint32_t r = 0; r < job.rows; r++) {
            multiply_run(activations, weights, job.depth);
            if (residual) { /* The small terms come last, when the sum is small too. */
                hmx_multiply(job.undo, job.rounded + (out - job.out), 1);
                multiply_run(activations, job.low_weights + c * job.weight_stride, job.depth);
            }
            hmx_store(out);
            activations += job.activation_stride;
            out += job.out_row_stride;
        }
    }
}

static void answer(struct hmx_queue *queue) {
    if (queue->request == HMX_LOCK) {
        queue->locked = compute_resource_hmx_lock(queue->resource) == 0;
        if (queue->locked)
            hmx_clear();
        else
            LOG_ERROR("cannot lock HMX");
    } else if (queue->locked) {
        compute_resource_hmx_unlock(queue->resource);
        queue->locked = false;
    }
}

static void serve(void *argument) {
    struct hmx_queue *queue = argument;
    for (bool stopping = false; !stopping;) {
        uint32_t rung = event_count(&queue->doorbell);
        bool idle = true;
        for (struct hmx_port *port = queue->ports; port < queue->ports + queue->n_ports; port++) {
            uint32_t next = event_count(&port->finished);
            if (next == atomic_load(&port->submitted))
                continue;
            trace_start(&queue->trace, HTP_TRACE_EVT_HMX_COMP);
            if (port->ring[next % HMX_RING].rounded)
                multiply(port->ring[next % HMX_RING], true);
            else
                multiply(port->ring[next % HMX_RING], false);
            trace_stop(&queue->trace, HTP_TRACE_EVT_HMX_COMP);
            event_signal(&port->finished);
            idle = false;
        }
        if (event_count(&queue->asked) != event_count(&queue->answered)) {
            stopping = queue->request == HMX_STOP;
            answer(queue);
            event_signal(&queue->answered);
        } else if (idle) {
            event_wait(&queue->doorbell, rung + 1);
        }
    }
}

static void ask(struct hmx_queue *queue, enum hmx_request request) {
    if (!queue->thread.stack)
        return;
    queue->request = request;
    event_signal(&queue->asked);
    event_signal(&queue->doorbell);
    event_wait(&queue->answered, event_count(&queue->asked));
}

bool hmx_queue_start(struct hmx_queue *queue, uint32_t n_ports, unsigned resource) {
    queue->n_ports = n_ports;
    queue->resource = resource;
    for (uint32_t i = 0; i < n_ports; i++)
        queue->ports[i].doorbell = &queue->doorbell;
    return thread_start(&queue->thread, "kernelgen-hmx", serve, queue);
}

void hmx_queue_stop(struct hmx_queue *queue) {
    ask(queue, HMX_STOP);
    thread_join(&queue->thread);
}

bool hmx_queue_lock(struct hmx_queue *queue) {
    if (!queue->tried && queue->verdict != HMX_BROKEN)
        ask(queue, HMX_LOCK);
    queue->tried = true;
    return queue->locked;
}

void hmx_queue_unlock(struct hmx_queue *queue) {
    if (queue->locked)
        ask(queue, HMX_UNLOCK);
    queue->tried = false;
}

hmx_ticket hmx_submit(struct hmx_port *port, const struct hmx_job *job) {
    uint32_t n = atomic_load(&port->submitted);
    hmx_wait(port, n + 1 - HMX_RING);
    port->ring[n % HMX_RING] = *job;
    atomic_store(&port->submitted, n + 1);
    event_signal(port->doorbell);
    return n + 1;
}
