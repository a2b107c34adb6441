#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "chip.h"
#include "machine.h"
#include "report.h"
#include "space.h"

enum { LINE = 128, WAYS = 8, DDR_BURST = 64, DMA_SLICE = 4096 };

/* How far a thread may run ahead of the unit that it feeds. */
enum { HMX_QUEUE_CYCLES = 32, STORE_QUEUE_CYCLES = 1024 };

struct timing timing;
struct tally tally;

static double ddr_free, hmx_free;
static struct line {
    uint32_t tag; /* 0: empty */
    bool dirty;
    double ready;
} *lines; /* In each set, the most recently used comes first. */
static uint32_t n_sets;

static double parameter(const char *all, const char *name) {
    const char *found = strstr(all, name);
    if (!found)
        fault("the timing parameters lack %s", name);
    return atof(found + strlen(name));
}

void timing_init(const char *all) {
#define READ(name) timing.name = parameter(all, "," #name "=");
    TIMING_PARAMETERS(READ)
    n_sets = (uint32_t)timing.l2_kib * 1024 / LINE / WAYS;
    lines = calloc(n_sets * WAYS, sizeof *lines);
}

/* Returns when the bytes have crossed. */
static double use_ddr(double from, uint64_t bytes) {
    double cycles = (double)bytes / timing.ddr_bytes_per_cycle;
    tally.ddr_cycles += cycles;
    return ddr_free = fmax(ddr_free, from) + cycles;
}

static struct line *touch(uint32_t address, bool *missed) {
    struct line *set = &lines[address / LINE % n_sets * WAYS];
    unsigned way = 0;
    while (way < WAYS - 1 && set[way].tag != address / LINE)
        way++;
    struct line found = set[way];
    if ((*missed = found.tag != address / LINE))
        found = (struct line){address / LINE, false, 0};
    for (; way > 0; way--)
        set[way] = set[way - 1];
    set[0] = found;
    return set;
}

/* A store allocates its line without a fetch, and pays for the write-back at once. */
void cache_access(struct thread *t, uint32_t address, bool is_store) {
    bool missed;
    struct line *line = touch(address, &missed);
    if (is_store ? !line->dirty : missed) {
        double crossed = use_ddr(t->time, LINE);
        count(&counters.ddr_bytes, LINE);
        if (is_store)
            stall_until(t, crossed - STORE_QUEUE_CYCLES);
        else
            line->ready = crossed + timing.ddr_latency_cycles;
    }
    line->dirty |= is_store;
    if (!is_store)
        stall_until(t, line->ready);
}

void cache_prefetch(struct thread *t, uint32_t address, uint32_t bytes) {
    for (uint64_t at = address & -LINE; at < (uint64_t)address + bytes && !in_vtcm(at); at += LINE) {
        bool missed;
        struct line *line = touch((uint32_t)at, &missed);
        if (!missed)
            continue;
        t->prefetch_free = fmax(t->prefetch_free, t->time) + LINE / timing.prefetch_bytes_per_cycle;
        line->ready = fmax(t->prefetch_free, use_ddr(t->time, LINE)) + timing.ddr_latency_cycles;
        count(&counters.ddr_bytes, LINE);
    }
}

void cache_drop(uint32_t address) {
    struct line *set = &lines[address / LINE % n_sets * WAYS];
    for (unsigned way = 0; way < WAYS; way++)
        set[way].tag = set[way].tag == address / LINE ? 0 : set[way].tag;
}

void hmx_occupy(struct thread *t, double cycles) {
    hmx_free = fmax(hmx_free, t->time) + cycles;
    tally.hmx_cycles += cycles;
    report_span(TRACK_HMX, "multiply", hmx_free - cycles, hmx_free);
    stall_until(t, hmx_free - HMX_QUEUE_CYCLES);
}

void dma_advance(struct thread *t) {
    struct transfer *transfer = dma_engine_transfer(&t->dma, t->dma_timed);
    unsigned far_sides = !in_vtcm(transfer->source) + !in_vtcm(transfer->target);
    uint64_t total = (uint64_t)transfer->rows * ((transfer->row_bytes + DDR_BURST - 1) & -DDR_BURST);
    uint64_t slice = total - t->dma_moved < DMA_SLICE ? total - t->dma_moved : DMA_SLICE;
    double start = fmax(t->dma_time, transfer->done_at); /* Until it is timed, that is when it was linked. */
    t->dma_time = far_sides ? use_ddr(start, slice * far_sides) : start + (double)slice / LINE;
    report_span(TRACK_DMA + (unsigned)(t - threads), in_vtcm(transfer->target) ? "fetch" : "store", start, t->dma_time);
    if ((t->dma_moved += slice) < total)
        return;
    transfer->done_at = t->dma_time + timing.dma_retire_cycles;
    t->dma_moved = 0;
    t->dma_timed++;
    if (t->state == AWAITING_DMA)
        thread_wake(t, transfer->done_at);
}
