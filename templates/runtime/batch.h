/* One batch of ops. Nothing in it is trusted. */
#pragma once

#include "session.h"

/* Returns the first failure, starting from `ready`. After one, only fences are still signalled. */
MUST_USE status batch_run(struct session *, const struct htp_opbatch_req *, const struct dspqueue_buffer *,
                          status ready, struct htp_opbatch_rsp *);
