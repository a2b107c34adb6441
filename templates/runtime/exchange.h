/* The ops by which sessions wait for each other and exchange tensors. They also run after a failure, to pass it on. */
#pragma once

#include "group.h"

MUST_USE status run_fence(const struct op *);
MUST_USE status run_fenced_copy(const struct op *);
MUST_USE status run_all_reduce(const struct op *);

static inline bool passes_failure_on(uint32_t opcode) {
    return opcode == HTP_OP_MDEV_GROUP || opcode == HTP_OP_FENCE || opcode == HTP_OP_CPY_FENCE ||
           opcode == HTP_OP_ALLREDUCE || opcode == HTP_OP_ALLREDUCE_ADD;
}
