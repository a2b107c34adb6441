/* Time, cycles and performance counters for each op. */
#pragma once

#include "base.h"

void profile_choose_events(const uint32_t events[HTP_PROF_PMU_NCNT]);

/* Between the two calls, the record holds the readings at the start. Returns the timer. */
uint64_t profile_start(struct htp_prof_desc *, uint32_t mode, uint32_t opcode);
void profile_stop(struct htp_prof_desc *, uint32_t mode, uint64_t start_time);
