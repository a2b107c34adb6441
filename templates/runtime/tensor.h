/* From a tensor on the wire to one that a kernel can trust. */
#pragma once

#include "op.h"

struct region {
    uint64_t address, bytes;
    bool fences_only;
};

MUST_USE status tensor_locate(struct tensor *, const struct htp_tensor *, const struct region *, bool written);
