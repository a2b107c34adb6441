/* The host's buffers in the chip's address space. A mapping stays until its room is needed. */
#pragma once

#include "base.h"

struct mapping {
    uint64_t address, bytes; /* No bytes: a free slot. */
    uint64_t last_batch;
    uint32_t fd;
    bool extended; /* Above 4 GiB, and read-only. */
};

struct mappings {
    struct mapping slots[2 * HTP_OP_MAX_BUFS];
    uint64_t budget, used; /* Of the 32-bit space. */
    uint64_t batch;
    uint32_t n_slots; /* No later one was ever taken. */
};

/* Marks the start of a batch, and protects the mappings that it names from eviction. */
void mappings_begin_batch(struct mappings *, const struct htp_buf_desc *buffers, uint32_t n_buffers);

MUST_USE status mappings_get(struct mappings *, const struct htp_buf_desc *, uint64_t *address);
void mappings_drop(struct mappings *, uint32_t fd);
void mappings_drop_all(struct mappings *);
