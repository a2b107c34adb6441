#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "chip.h"
#include "machine.h"
#include "report.h"
#include "space.h"

enum { LINE = 128, WAYS = 8, TILE = 2048, DMA_SLICE = 4096 };

/* How far a thread may run ahead of the unit that it feeds. */
enum { HMX_QUEUE_CYCLES = 32, STORE_QUEUE_CYCLES = 1024 };

struct timing timing;
struct tally tally;
struct bandwidth issue_slots, vtcm_bytes;

static double ddr_free, l2_fill_free, hmx_free;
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
    issue_slots.per_cycle = timing.packets_per_cycle;
    vtcm_bytes.per_cycle = timing.vtcm_bytes_per_cycle;
    n_sets = (uint32_t)timing.l2_kib * 1024 / LINE / WAYS;
    lines = calloc(n_sets * WAYS, sizeof *lines);
}

static double cycles_for(double bytes, double gb_per_s) { return bytes * timing.core_mhz / (1000 * gb_per_s); }

/* Returns when the bytes have crossed. */
static double use_ddr(double from, double bytes) {
    double cycles = cycles_for(bytes, timing.ddr_gb_per_s);
    tally.ddr_cycles += cycles;
    return ddr_free = fmax(ddr_free, from) + cycles;
}

static double fill_line(double from) {
    l2_fill_free = fmax(l2_fill_free, from) + cycles_for(LINE, timing.l2_fill_gb_per_s);
    return fmax(l2_fill_free, use_ddr(from, LINE));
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
        count(&counters.ddr_bytes, LINE);
        if (is_store)
            stall_until(t, use_ddr(t->time, LINE) - STORE_QUEUE_CYCLES);
        else
            line->ready = fill_line(t->time) + timing.ddr_latency_cycles;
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
        t->prefetch_free = fmax(t->prefetch_free, t->time) + cycles_for(LINE, timing.prefetch_gb_per_s);
        line->ready = fmax(t->prefetch_free, fill_line(t->time)) + timing.ddr_latency_cycles;
        count(&counters.ddr_bytes, LINE);
    }
}

void cache_drop(uint32_t address) {
    struct line *set = &lines[address / LINE % n_sets * WAYS];
    for (unsigned way = 0; way < WAYS; way++)
        set[way].tag = set[way].tag == address / LINE ? 0 : set[way].tag;
}

/* Steps of so many cycles, each with its bytes of VTCM. The last may be part of one. */
static void occupy_hmx(struct thread *t, double steps, double cycles, double bytes) {
    const double start = hmx_free = fmax(hmx_free, t->time);
    for (; steps > 0; steps--)
        hmx_free = book(&vtcm_bytes, hmx_free, bytes * fmin(steps, 1)) + cycles * fmin(steps, 1);
    tally.hmx_cycles += hmx_free - start;
    report_span(TRACK_HMX, "multiply", start, hmx_free);
    stall_until(t, hmx_free - HMX_QUEUE_CYCLES);
}

void hmx_time_multiplies(struct thread *t, double tiles) { occupy_hmx(t, tiles, timing.hmx_tile_cycles, 2 * TILE); }
void hmx_time_store(struct thread *t) { occupy_hmx(t, 1, timing.hmx_store_cycles, TILE); }

/* A step makes four multiplies from two tiles. */
void hmx_time_integer_multiplies(struct thread *t, double tiles) {
    occupy_hmx(t, tiles / 4, 4 * timing.hmx_integer_cycles, 2 * TILE);
}

void hmx_time_integer_store(struct thread *t) { occupy_hmx(t, 1, timing.hmx_integer_store_cycles, TILE); }

/* As many bytes of a long row as take the same time. */
static double cost_in_ddr(uint32_t row_bytes) {
    const uint32_t tail = row_bytes % (uint32_t)timing.dma_request_bytes;
    return row_bytes - tail + (tail ? fmax(tail, timing.dma_short_request_bytes) : 0);
}

void dma_advance(struct thread *t) {
    struct transfer *transfer = dma_engine_transfer(&t->dma, t->dma_timed);
    const unsigned far_sides = !in_vtcm(transfer->source) + !in_vtcm(transfer->target);
    const uint64_t total = (uint64_t)transfer->rows * transfer->row_bytes;
    const uint64_t slice = total - t->dma_moved < DMA_SLICE ? total - t->dma_moved : DMA_SLICE;
    const double rows = slice ? (double)slice / transfer->row_bytes : 0;
    const double start = fmax(t->dma_time, transfer->done_at); /* Until it is timed, that is when it was linked. */
    t->dma_time = far_sides ? use_ddr(start, rows * cost_in_ddr(transfer->row_bytes) * far_sides)
                            : start + (double)slice / LINE;
    t->dma_time = fmax(t->dma_time, start + rows * timing.dma_row_cycles);
    t->dma_time = book(&vtcm_bytes, t->dma_time, (double)slice * (2 - far_sides));
    report_span(TRACK_DMA + (unsigned)(t - threads), in_vtcm(transfer->target) ? "fetch" : "store", start, t->dma_time);
    if ((t->dma_moved += slice) < total)
        return;
    transfer->done_at = t->dma_time + timing.dma_retire_cycles + !in_vtcm(transfer->source) * timing.ddr_latency_cycles;
    t->dma_moved = 0;
    t->dma_timed++;
    if (t->state == AWAITING_DMA)
        thread_wake(t, transfer->done_at);
}
