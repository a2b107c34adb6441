/* HMX is trusted in fp16, and in integers, only once it has given known answers there. Else that form stays off for the
 * session. */
#pragma once

#include "op.h"

/* Needs VTCM, and overwrites its beginning. If HMX cannot be locked, there is no verdict yet. */
void hmx_probe(struct hmx_queue *, uint8_t *vtcm, uint32_t vtcm_bytes);

static inline const struct hmx_queue *probed_hmx(const struct op *op) {
    if (!op->hmx->is_probed)
        hmx_probe(op->hmx, op->vtcm, op->vtcm_bytes);
    return op->hmx;
}

static inline bool hmx_is_usable(const struct op *op) { return probed_hmx(op)->has_fp16 && hmx_queue_lock(op->hmx); }

static inline bool integer_hmx_is_usable(const struct op *op) {
    return probed_hmx(op)->has_integers && hmx_queue_lock(op->hmx);
}
