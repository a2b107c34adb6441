/* Functions that the library imports. They follow Hexagon's calling convention: six words in
 * registers, a 64-bit value in an even pair, and the rest on the stack. */
#pragma once

#include "machine.h"
#include "space.h"

static inline uint32_t argument(const struct thread *t, unsigned i) {
    return i < 6 ? t->r[i] : ((const uint32_t *)space_pointer(t->r[SP]))[i - 6];
}

static inline void *pointer(uint32_t address) { return address ? space_pointer(address) : NULL; }

#define A(i) argument(t, i)
#define P(i) pointer(A(i))
#define A64(i) (A(i) | (uint64_t)A((i) + 1) << 32)

static inline void service_return(struct thread *t, uint64_t result, double cycles) {
    set_register(t, 0, (uint32_t)result);
    set_register(t, 1, (uint32_t)(result >> 32));
    t->time += cycles;
    jump_to(t, t->r[LR]);
}

/* Given each of these in turn, one list of services makes their handlers and their table. */
#define SERVICE_HANDLER(name, cycles, ...) HANDLER(serve_##name) { service_return(t, (uint64_t)(__VA_ARGS__), cycles); }
#define SERVICE_FORM(name, cycles, ...) {"service " #name, serve_##name, NULL},

/* Whether the library may see the next packet. It may only when all is quiet, so that runs repeat. */
extern bool packet_delivered;
