#include "fence.h"

enum { PATIENCE_MS = 10 * 1000 };

status fence_locate(const struct tensor *t, uint32_t slots, uint32_t *address) {
    if (!t || !(t->flags & HTP_TENSOR_FENCE) || t->data % 4 || t->data != (uint32_t)t->data ||
        (slots > 1 && (t->data % FENCE_SLOT_BYTES || t->nb[1] != FENCE_SLOT_BYTES ||
                       tensor_row_bytes(t) < FENCE_SLOT_BYTES || is_empty(t))))
        return REFUSE(INVAL_PARAMS, "fence: a source that must be a fence is none");
    *address = (uint32_t)t->data;
    return HTP_STATUS_OK;
}

void fence_signal(uint32_t address, uint32_t sequence, status outcome) {
    struct fence *fence = cached_line(address);
    atomic_store(&fence->status, outcome);
    atomic_store(&fence->sequence, sequence);
    cache_line_sync(fence);
}

/* A fence that was never signalled is all zeros, which must not pass for a late sequence. */
status fence_reach(uint32_t address, uint32_t sequence) {
    struct fence *fence = cached_line(address);
    for (uint64_t start = read_timer();; await_peer()) {
        cache_line_sync(fence);
        uint32_t reached = atomic_load(&fence->sequence);
        if ((int32_t)(reached - sequence) >= 0 && (reached || atomic_load(&fence->status)))
            return HTP_STATUS_OK;
        if (read_timer() - start > (uint64_t)PATIENCE_MS * TIMER_TICKS_PER_MS)
            return REFUSE(INTERNAL_ERR, "fence: sequence %u was not signalled in time", (unsigned)sequence);
    }
}

status fence_await(uint32_t address, uint32_t sequence) {
    TRY(fence_reach(address, sequence));
    uint32_t outcome = atomic_load(&((struct fence *)cached_line(address))->status);
    if (outcome <= HTP_STATUS_OK)
        return HTP_STATUS_OK;
    LOG_ERROR("fence: its signaller failed with status %u", (unsigned)outcome);
    return (status)outcome;
}
