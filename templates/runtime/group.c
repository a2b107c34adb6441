#include "group.h"

/* A sequence is the batch's number, and then so many bits that count its meetings. */
enum { MAX_DEVICES = 16, MEETING_BITS = 16, LAST_MEETING = (1 << MEETING_BITS) - 1 };

/* A failure stays on record, since a slow device may look only when this one has begun its next batch. */
struct slot {
    struct fence fence;
    atomic_uint failure, failed_batch;
};

static uint32_t slot_of(const struct meeting *m, uint32_t device) { return m->fences + device * FENCE_SLOT_BYTES; }

status group_join(const struct op *op) {
    struct meeting *m = op->meeting;
    const struct group group = {(uint32_t)op->params[0], op->src[0] ? op->src[0]->ne[1] : 0};
    if (m->group.count > 1 || group.index >= group.count || group.count > MAX_DEVICES)
        return REFUSE(INVAL_PARAMS, "group: cannot join as device %u of %u", (unsigned)group.index,
                      (unsigned)group.count);
    TRY(fence_locate(op->src[0], group.count, &m->fences));
    m->group = group;
    m->sequence = m->batch << MEETING_BITS;
    if (group.count > 1)
        group_phase(m->fences, m->sequence, group.index);
    return HTP_STATUS_OK;
}

static status await_device(const struct meeting *m, uint32_t device) {
    TRY(fence_reach(slot_of(m, device), m->sequence));
    struct slot *slot = cached_line(slot_of(m, device));
    uint32_t failure = atomic_load(&slot->failure);
    if (failure <= HTP_STATUS_OK || atomic_load(&slot->failed_batch) != m->batch)
        return HTP_STATUS_OK;
    LOG_ERROR("group: device %u failed with status %u", (unsigned)device, (unsigned)failure);
    return (status)failure;
}

status group_meet(struct meeting *m, status outcome) {
    if (m->group.count == 1 || m->has_left)
        return outcome;
    const uint32_t own = slot_of(m, m->group.index);
    if ((++m->sequence & LAST_MEETING) == LAST_MEETING)
        outcome = REFUSE(INVAL_PARAMS, "group: a batch has too many ops");
    if (outcome == HTP_STATUS_OK)
        fence_signal(own, m->sequence, outcome);
    for (uint32_t device = 0; device < m->group.count && outcome == HTP_STATUS_OK; device++)
        outcome = device == m->group.index ? outcome : await_device(m, device);
    group_phase(m->fences, m->sequence, m->group.index);
    if (outcome != HTP_STATUS_OK) {
        struct slot *slot = cached_line(own);
        atomic_store(&slot->failed_batch, m->batch);
        atomic_store(&slot->failure, outcome);
        fence_signal(own, m->sequence | LAST_MEETING, outcome);
        m->has_left = true;
    }
    return outcome;
}
