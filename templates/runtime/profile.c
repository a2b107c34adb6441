#include "profile.h"

/* QuRT's numbers for the registers. */
enum { PMU_HIGH_BITS = 4, PMU_EVENTS_0_TO_3 = 5, PMU_EVENTS_4_TO_7 = 10 };
static const uint8_t counter_ids[HTP_PROF_PMU_NCNT] = {0, 1, 2, 3, 6, 7, 8, 9};

/* An event number has ten bits: eight in one register, and two in another. */
void profile_choose_events(const uint32_t events[HTP_PROF_PMU_NCNT]) {
    uint64_t low = 0;
    uint32_t high = 0;
    for (int i = HTP_PROF_PMU_NCNT - 1; i >= 0; i--) {
        low = low << 8 | (uint8_t)events[i];
        high = high << 2 | (events[i] >> 8) % 4;
    }
    qurt_pmu_set(PMU_HIGH_BITS, high);
    qurt_pmu_set(PMU_EVENTS_0_TO_3, (uint32_t)low);
    qurt_pmu_set(PMU_EVENTS_4_TO_7, (uint32_t)(low >> 32));
    qurt_pmu_enable(true);
}

static void count_since(struct htp_prof_desc *record, uint32_t mode) {
    for (int i = 0; mode == HTP_PROF_PMU && i < HTP_PROF_PMU_NCNT; i++)
        record->pmu[i] = qurt_pmu_get(counter_ids[i]) - record->pmu[i];
}

uint64_t profile_start(struct htp_prof_desc *record, uint32_t mode, uint32_t opcode) {
    *record = (struct htp_prof_desc){.opcode = opcode};
    count_since(record, mode);
    record->cycles_start = (uint32_t)read_cycles();
    return read_timer();
}

void profile_stop(struct htp_prof_desc *record, uint32_t mode, uint64_t start_time) {
    record->usecs = microseconds(read_timer() - start_time);
    record->cycles_stop = (uint32_t)read_cycles();
    count_since(record, mode);
}
