/* The chip that this process stands in for: its configuration, its counters, and how it fails. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Ways in which a chip may differ from what is usually emulated. kernelgen/run/link.py has the same list. */
enum quirk {
    NO_HMX,
    NO_FP16_HMX,       /* Its products in fp16 are zeros, as on some v73 parts. */
    WRONG_FP16_HMX,    /* In one column. */
    WRONG_INTEGER_HMX, /* In one column of the second accumulator. */
    ONE_BIAS_BANK,
    STALE_HMX,      /* It loads a tile that it has just stored as that was before. */
    HMX_INFINITIES, /* A bit of USR says so, and which way it is set is not known. */
    HMX_FLUSHES_SUBNORMALS,
    OTHER_QFLOAT, /* That of v79 before it, and the older one from it on. */
    SMALL_PAGES,
    LARGE_PAGES,
    ORDERED_DMA,    /* A transfer begins once the last has ended. */
    EARLY_DONE_BITS /* A transfer may be marked as done before an earlier one. */
};

struct chip {
    unsigned arch; /* 73, 75, 79 or 81 */
    unsigned threads, hvx_units;
    unsigned quirks; /* A bit for each. */
    uint32_t vtcm_bytes;
    bool strict; /* Off only for a library that does not declare its VTCM buffers. */
    bool skips_float_arithmetic; /* For timing a run again, when its result is known. */
};

struct counters {
    atomic_ullong hmx_tiles, dma_bytes, ddr_bytes, vtcm_peak;
};

extern struct chip chip;
extern struct counters counters;

static inline bool has_quirk(enum quirk quirk) { return chip.quirks >> quirk & 1; }

/* Of VTCM. 256 KiB is the least at which an access across a page was seen to fault. */
static inline uint32_t page_kib(void) { return has_quirk(SMALL_PAGES) ? 64 : has_quirk(LARGE_PAGES) ? 8192 : 256; }

static inline bool crosses_a_page(uint64_t first, uint64_t last) {
    return chip.strict && (first ^ last) >= 1024 * page_kib();
}

/* Names the code that is running, for a fault's message. May be null. */
extern const char *(*fault_place)(void);

/* Reports a broken rule and ends the process. */
_Noreturn void fault(const char *format, ...) __attribute__((format(printf, 1, 2)));

static inline void count(atomic_ullong *counter, uint64_t amount) {
    atomic_fetch_add_explicit(counter, amount, memory_order_relaxed);
}
