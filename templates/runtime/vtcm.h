/* VTCM, which other clients share. It is reserved for the session, but held only while batches run. */
#pragma once

#include <stdatomic.h>

#include "base.h"

struct vtcm {
    uint8_t *base;
    uint32_t bytes;
    unsigned resource;
    bool held;
    atomic_bool wanted_back;
};

uint32_t vtcm_total(void);

/* `bytes` of 0 asks for all there is. */
MUST_USE int vtcm_reserve(struct vtcm *, uint64_t bytes, bool with_hmx);
void vtcm_cancel(struct vtcm *);

MUST_USE status vtcm_take(struct vtcm *);
void vtcm_give(struct vtcm *);
