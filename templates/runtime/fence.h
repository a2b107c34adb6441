/* Fences: a sequence number and a status in shared memory, which the host's events poll. */
#pragma once

#include "op.h"

MUST_USE status run_fence(const struct op *);
