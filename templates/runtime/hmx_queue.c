#include "hmx_queue.h"

static void run_jobs(struct hmx_queue *queue) {
    for (hmx_ticket next = event_count(&queue->finished) + 1;; next++) {
        struct hmx_slot *slot = &queue->ring[next % HMX_RING];
        if (atomic_load(&slot->ticket) != next)
            return;
        trace_start(&queue->trace, HTP_TRACE_EVT_HMX_COMP);
        hmx_run(&slot->job);
        trace_stop(&queue->trace, HTP_TRACE_EVT_HMX_COMP);
        event_advance_to(&queue->finished, next);
    }
}

static void answer(struct hmx_queue *queue) {
    if (queue->request == HMX_LOCK) {
        queue->locked = compute_resource_hmx_lock(queue->resource) == 0;
        if (queue->locked)
            hmx_clear(), hmx_clear_integers();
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
        run_jobs(queue);
        if (event_count(&queue->asked) != event_count(&queue->answered)) {
            stopping = queue->request == HMX_STOP;
            answer(queue);
            event_signal(&queue->answered);
        } else {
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

bool hmx_queue_start(struct hmx_queue *queue, unsigned resource) {
    queue->resource = resource;
    return thread_start(&queue->thread, "kernelgen-hmx", 0, serve, queue);
}

void hmx_queue_stop(struct hmx_queue *queue) {
    ask(queue, HMX_STOP);
    thread_join(&queue->thread);
}

bool hmx_queue_lock(struct hmx_queue *queue) {
    if (!queue->tried && (!queue->is_probed || queue->has_fp16 || queue->has_integers))
        ask(queue, HMX_LOCK);
    queue->tried = true;
    return queue->locked;
}

void hmx_queue_unlock(struct hmx_queue *queue) {
    if (queue->locked)
        ask(queue, HMX_UNLOCK);
    queue->tried = false;
}

hmx_ticket hmx_submit(struct hmx_queue *queue, const struct hmx_job *job) {
    const hmx_ticket ticket = atomic_fetch_add(&queue->taken, 1) + 1;
    struct hmx_slot *slot = &queue->ring[ticket % HMX_RING];
    if (!hmx_has_finished(queue, ticket - HMX_RING))
        hmx_wait(queue, ticket - HMX_RING);
    slot->job = *job;
    atomic_store(&slot->ticket, ticket);
    event_signal(&queue->doorbell);
    return ticket;
}
