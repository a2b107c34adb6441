/* A thread's trace events, which go straight into the batch's buffer. */
#pragma once

#include "base.h"

struct trace {
    struct htp_trace_desc *events;
    uint32_t count, capacity;
};

static inline void trace_event(struct trace *trace, enum htp_trace_event_id id, uint16_t info) {
    if (__builtin_expect(trace->count < trace->capacity, 0))
        trace->events[trace->count++] = (struct htp_trace_desc){(uint32_t)read_cycles(), id, info};
}

static inline void trace_start(struct trace *trace, enum htp_trace_event_id id) { trace_event(trace, id, 0); }
static inline void trace_stop(struct trace *trace, enum htp_trace_event_id id) { trace_event(trace, id, 0x8000); }
