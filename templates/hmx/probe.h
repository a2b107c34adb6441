/* HMX is trusted only once it has given a known answer. If it gives another, it stays off for the session. */
#pragma once

#include "op.h"

/* Needs VTCM, and overwrites its beginning. If HMX cannot be locked, there is no verdict yet. */
void hmx_probe(struct hmx_queue *, uint8_t *vtcm, uint32_t vtcm_bytes);

static inline bool hmx_is_usable(const struct op *op) {
    if (op->hmx->verdict == HMX_UNPROVEN)
        hmx_probe(op->hmx, op->vtcm, op->vtcm_bytes);
    return op->hmx->verdict == HMX_PROVEN && hmx_queue_lock(op->hmx);
}
