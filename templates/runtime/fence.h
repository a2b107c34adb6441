/* Fences: a sequence number and a status in a line of shared memory, which devices and the host poll.
 * Kernels write only by DMA that goes round the cache, and have waited for it when they return. So
 * there are no dirty ranges, and the fence's own line is all that must be flushed. */
#pragma once

#include "op.h"

enum { FENCE_SLOT_BYTES = 128 };

struct fence {
    atomic_uint sequence, status;
};

/* Gives the address of the first of `slots` fences. */
MUST_USE status fence_locate(const struct tensor *, uint32_t slots, uint32_t *address);

void fence_signal(uint32_t address, uint32_t sequence, status);

/* Waits for a bounded time until the sequence has been reached. Sequences may wrap. */
MUST_USE status fence_reach(uint32_t address, uint32_t sequence);

/* The same, and gives the signaller's status. */
MUST_USE status fence_await(uint32_t address, uint32_t sequence);
