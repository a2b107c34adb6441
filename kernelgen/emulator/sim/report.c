#include "report.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "chip.h"
#include "machine.h"

enum { HOT_SPOTS = 12, MERGE_CYCLES = 64 };

static double batch_start, cycles, busiest_thread;
static struct tally total;
static const char *timeline_path;
static FILE *timeline;
static struct span {
    const char *name;
    double start, end;
} open_spans[N_TRACKS];

/* A run of packets in one function that all ran equally often: a loop's body, or straight code. */
static struct hot_spot {
    uint32_t function, packets, spills;
    uint64_t runs, cycles;
} hot_spots[HOT_SPOTS];

void report_init(const char *path) { timeline_path = path; }

static void close_span(unsigned track) {
    const struct span *s = &open_spans[track];
    if (s->name)
        fprintf(timeline, ",\n{\"ph\": \"X\", \"pid\": 1, \"tid\": %u, \"name\": \"%s\", \"ts\": %.4f, \"dur\": %.4f}",
                track, s->name, (s->start - batch_start) / timing.core_mhz, (s->end - s->start) / timing.core_mhz);
    open_spans[track].name = NULL;
}

void report_span(unsigned track, const char *name, double start, double end) {
    struct span *s = &open_spans[track];
    if (!timeline)
        return;
    if (s->name != name || start > s->end + MERGE_CYCLES) {
        close_span(track);
        *s = (struct span){name, fmax(start, batch_start), end};
    }
    s->end = end;
}

static void open_timeline(const char *path) {
    if (!(timeline = fopen(path, "w")))
        fault("cannot write %s", path);
    fputs("[{\"ph\": \"M\", \"pid\": 1, \"name\": \"process_name\", \"args\": {\"name\": \"NPU (modelled)\"}}",
          timeline);
    for (unsigned track = 0; track < N_TRACKS; track++)
        fprintf(timeline,
                ",\n{\"ph\": \"M\", \"pid\": 1, \"tid\": %u, \"name\": \"thread_name\", \"args\": {\"name\": \"%s %u\"}}",
                track, track < TRACK_DMA ? "thread" : track < TRACK_HMX ? "DMA of thread" : "HMX", track % TRACK_DMA);
}

void report_batch_begins(double time) {
    batch_start = time;
    tally = (struct tally){0};
    for (struct thread *t = threads; t < threads + MAX_THREADS; t++)
        t->idle = t->time - time; /* A sleeper will count all its sleep when it wakes. */
    for (uint32_t i = 0; i < program.n_packets; i++)
        program.packets[i].runs = program.packets[i].cycles = 0;
    if (*timeline_path)
        open_timeline(timeline_path);
}

static void find_hot_spots(void) {
    memset(hot_spots, 0, sizeof hot_spots);
    for (const struct packet *p = program.packets, *end = p + program.n_packets; p < end;) {
        struct hot_spot spot = {.function = p->function, .runs = p->runs};
        for (; p < end && p->function == spot.function && p->runs == spot.runs; p++) {
            spot.packets++;
            spot.spills += (p->flags & SPILLS) != 0;
            spot.cycles += p->cycles;
        }
        for (struct hot_spot *kept = hot_spots; kept < hot_spots + HOT_SPOTS; kept++) {
            struct hot_spot colder = kept->cycles < spot.cycles ? *kept : spot;
            *kept = kept->cycles < spot.cycles ? spot : *kept;
            spot = colder;
        }
    }
}

void report_batch_ends(double time) {
    double busiest = 0;
    for (const struct thread *t = threads; t < threads + MAX_THREADS; t++)
        if (t->state != UNUSED && t->vector_unit >= 0)
            busiest = fmax(busiest, t->time - batch_start - t->idle);
    cycles += time - batch_start;
    busiest_thread += busiest;
    total = (struct tally){total.packets + tally.packets, total.vector_instructions + tally.vector_instructions,
                           total.spills + tally.spills, total.hmx_cycles + tally.hmx_cycles,
                           total.ddr_cycles + tally.ddr_cycles};
    find_hot_spots();
    if (!timeline)
        return;
    for (unsigned track = 0; track < N_TRACKS; track++)
        close_span(track);
    fputs("]\n", timeline);
    fclose(timeline);
    timeline = NULL;
}

void report_counts(FILE *json) {
    fprintf(json, ", \"cycles\": %.0f, \"packets\": %.0f, \"vector_instructions\": %.0f, \"spills\": %.0f", cycles,
            (double)total.packets, (double)total.vector_instructions, (double)total.spills);
    fprintf(json, ", \"busy\": {\"HMX\": %.0f, \"DDR\": %.0f, \"HVX\": %.0f}, \"hot\": [", total.hmx_cycles,
            total.ddr_cycles, busiest_thread);
    for (const struct hot_spot *s = hot_spots; s < hot_spots + HOT_SPOTS && s->cycles; s++)
        fprintf(json, "%s{\"function\": \"%s\", \"packets\": %u, \"spills\": %u, \"runs\": %.0f, \"cycles\": %.0f}",
                s == hot_spots ? "" : ", ", program.names[s->function], s->packets, s->spills, (double)s->runs,
                (double)s->cycles);
    fputc(']', json);
    cycles = busiest_thread = 0;
    total = (struct tally){0};
}
