/* What hexagon_emu.h declares and does not define. */
#include <sched.h>
#include <time.h>

#include "chip.h"
#include "dma_engine.h"
#include "hexagon_emu.h"
#include "hmx_halves.h"
#include "hmx_integers.h"
#include "os.h"

static _Thread_local struct dma_engine engine;

const void *backend_thread(void) { return &engine; }

uint32_t chip_address(const volatile void *pointer) {
    uint64_t address = space_address((const void *)pointer);
    if (address >> 32)
        fault("a pointer outside the chip's memory was used as an address");
    return (uint32_t)address;
}

void require_arch(unsigned first, const char *instruction) {
    if (chip.arch < first)
        fault("v%u lacks the instruction `%s`", chip.arch, instruction);
}

void spin_pause(void) { sched_yield(); }

/* Nanoseconds of the host stand in for cycles. */
uint64_t read_cycles(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static _Thread_local int64_t skew; /* Nanoseconds. */

uint64_t read_timer(void) { return (read_cycles() + (uint64_t)skew) / 625 * 12; }

void await_peer(void) {
    uint64_t start = read_cycles();
    skew += (int64_t)(peers_pause() * 1e9);
    skew -= (int64_t)(read_cycles() - start);
}

void group_phase(uint32_t fences, uint32_t sequence, uint32_t device) { peers_begin_phase(fences, sequence, device); }

void dma_link(void *tail, void *next) { dma_engine_link(&engine, chip_address(tail), chip_address(next)); }

uint32_t dma_poll(void) {
    if (!dma_engine_busy(&engine))
        fault("a thread waits for a DMA that it never started");
    if (disturbed(FAIL_DMA)) {
        while (dma_engine_busy(&engine))
            dma_engine_finish(&engine);
        return DMA_POLL_ERROR;
    }
    dma_engine_finish(&engine);
    return dma_engine_busy(&engine);
}

void hmx_clear(void) { hmx_halves_clear(backend_thread()); }
void hmx_load_bias(const void *bias) { hmx_unit_load_bias(backend_thread(), space_address(bias)); }
void hmx_store(void *tile) { hmx_halves_store(backend_thread(), space_address(tile), false); }

void hmx_multiply(const void *activations, const void *weights, uint32_t tiles) {
    uint32_t range = tiles * 2048 - 1;
    hmx_halves_multiply(backend_thread(), space_address(activations), range, true, space_address(weights), range);
}

void hmx_clear_integers(void) { hmx_integers_clear(backend_thread()); }

void hmx_multiply_integers(const void *activations, const void *weights, uint32_t tiles) {
    uint32_t range = tiles * 2048 - 1;
    hmx_integers_multiply(backend_thread(), space_address(activations), range, space_address(weights), range);
}

void hmx_store_bytes(void *tile, uint32_t control) {
    hmx_integers_convert(backend_thread(), control);
    hmx_integers_store(backend_thread(), space_address(tile), 0xF00);
}

void *chip_malloc(size_t bytes) {
    uint64_t address = space_map(bytes, -1, false);
    return address ? space_pointer(address) : NULL;
}

void chip_free(void *block) {
    if (block && !space_unmap(space_address(block)))
        fault("free was given a block that is not allocated");
}
