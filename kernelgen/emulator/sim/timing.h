/* The cycle model's parameters, which kernelgen/target/timing explains, and the units that threads share. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "bandwidth.h"

#define TIMING_PARAMETERS(X)                                                                                         \
    X(core_mhz) X(packet_cycles) X(packets_per_cycle) X(branch_cycles) X(vector_packet_cycles) X(multiply_slots)     \
    X(vector_latency_packets) X(vector_to_scalar_cycles) X(scatter_lanes_per_cycle) X(hmx_tile_cycles)               \
    X(hmx_store_cycles) X(vtcm_bytes_per_cycle) X(ddr_gb_per_s) X(l2_fill_gb_per_s) X(prefetch_gb_per_s)             \
    X(ddr_latency_cycles) X(l2_kib) X(dma_request_bytes) X(dma_short_request_bytes) X(dma_row_cycles)                \
    X(dma_submit_cycles) X(dma_retire_cycles) X(atomic_cycles) X(service_cycles) X(wake_cycles) X(libm_cycles)       \
    X(copy_bytes_per_cycle) X(hmx_integer_cycles) X(hmx_integer_store_cycles) X(timing_only)

#define FIELD(name) double name;
extern struct timing { TIMING_PARAMETERS(FIELD) } timing;
#undef FIELD

/* Counted since the batch began. */
extern struct tally {
    uint64_t packets, vector_instructions, spills;
    double hmx_cycles, ddr_cycles;
} tally;

extern struct bandwidth issue_slots, vtcm_bytes;

struct thread;

/* Each parameter is a comma and then name=value. */
void timing_init(const char *parameters);

/* A load or a store through the L2 cache, and a prefetch into it. */
void cache_access(struct thread *, uint32_t address, bool is_store);
void cache_prefetch(struct thread *, uint32_t address, uint32_t bytes);
void cache_drop(uint32_t address);

void hmx_time_multiplies(struct thread *, double tiles);
void hmx_time_store(struct thread *);
void hmx_time_integer_multiplies(struct thread *, double tiles);
void hmx_time_integer_store(struct thread *);

/* Moves the next few KiB of a thread's DMA, so that threads share DDR evenly. */
void dma_advance(struct thread *);
