#include "fence.h"

enum { SIGNAL = 1, PATIENCE_MS = 10 * 1000 };

struct fence {
    atomic_uint sequence, status;
};

static status signal_fence(struct fence *fence, uint32_t sequence, status outcome) {
    atomic_store(&fence->status, outcome);
    atomic_store(&fence->sequence, sequence);
    cache_line_sync(fence);
    return HTP_STATUS_OK;
}

static status await_fence(struct fence *fence, uint32_t sequence) {
    for (uint64_t start = read_timer();; spin_pause()) {
        cache_line_sync(fence);
        if ((int32_t)(atomic_load(&fence->sequence) - sequence) >= 0)
            break;
        if (read_timer() - start > (uint64_t)PATIENCE_MS * TIMER_TICKS_PER_MS)
            return REFUSE(INTERNAL_ERR, "fence: sequence %u was not signalled in time", (unsigned)sequence);
    }
    uint32_t outcome = atomic_load(&fence->status);
    if (outcome <= HTP_STATUS_OK)
        return HTP_STATUS_OK;
    LOG_ERROR("fence: its signaller failed with status %u", (unsigned)outcome);
    return (status)outcome;
}

status run_fence(const struct op *op) {
    const struct tensor *t = op->src[0];
    if (!t || !(t->flags & HTP_TENSOR_FENCE) || t->data % 4 || t->data != (uint32_t)t->data)
        return REFUSE(INVAL_PARAMS, "fence: the first source is not a fence");
    struct fence *fence = chip_pointer((uint32_t)t->data);
    if (op->params[1] == SIGNAL)
        return signal_fence(fence, (uint32_t)op->params[0], op->batch_status);
    return op->batch_status == HTP_STATUS_OK ? await_fence(fence, (uint32_t)op->params[0]) : HTP_STATUS_OK;
}
