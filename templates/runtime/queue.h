/* The thread that reads requests from the host's queue, and answers every one. */
#pragma once

#include "session.h"

MUST_USE int queue_start(struct session *, uint64_t queue_id);
void queue_stop(struct session *);
