/* A probe's kernel has one tensor. It finds any input there, and leaves its findings at the start. */
#pragma once

#include "op.h"
#include "vector.h"

enum { FINDINGS_BYTES = 8192 };

struct probe {
    const struct op *op;
    struct worker *worker;
    uint32_t argument, turns;
    uint8_t *findings; /* In VTCM. They begin as the tensor does. */
    uint8_t *vtcm;     /* The rest of it. */
    uint32_t vtcm_bytes;
};

/* False if the chip lacks what it would try. */
typedef bool probe_kernel(const struct probe *);

/* main.c lists them, and the opcode is a place in its list. */
MUST_USE status run_probe(const struct op *, probe_kernel *);

static inline bool found(const struct probe *p, uint32_t word) {
    hvx_store(p->findings, splat_u32(word));
    return true;
}

/* Runs `packets` so many times, and finds the cycles. */
#define TIME_LOOP(p, packets, operand, ...)                                                                            \
    do {                                                                                                               \
        const uint64_t start = read_cycles();                                                                          \
        __asm__ volatile("loop0(.Lturn%=, %0)\n.Lturn%=:\n" packets ":endloop0"                                        \
                         :                                                                                             \
                         : "r"((p)->turns), "r"(operand)                                                               \
                         : "lc0", "sa0", "memory", ##__VA_ARGS__);                                                     \
        found(p, (uint32_t)(read_cycles() - start));                                                                   \
    } while (0)

static inline bool time_calls(const struct probe *p, float (*volatile function)(float)) {
    const uint64_t start = read_cycles();
    NO_UNROLL for (uint32_t i = 0; i < p->turns; i++)
        function(0.75f);
    return found(p, (uint32_t)(read_cycles() - start));
}
