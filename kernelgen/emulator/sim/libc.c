/* The C library, for a simulated library. The host does the work, and the model says how long it took. */
#include <string.h>

#include "half.h"
#include "services.h"
#include "shadow.h"

enum { LINE = 128 };

static void pass_over(struct thread *t, uint32_t address, uint32_t bytes, bool is_store) {
    if (in_vtcm(address)) {
        (is_store ? shadow_write : shadow_read)(address, bytes, "the C library");
        return;
    }
    if (!is_store)
        cache_prefetch(t, address, bytes);
    for (uint32_t at = address & -LINE; bytes && at < address + bytes; at += LINE)
        cache_access(t, at, is_store);
}

static uint32_t copy(struct thread *t) {
    pass_over(t, A(1), A(2), false);
    pass_over(t, A(0), A(2), true);
    memmove(space_pointer(A(0)), space_pointer(A(1)), A(2));
    return A(0);
}

static uint32_t fill(struct thread *t) {
    pass_over(t, A(0), A(2), true);
    memset(space_pointer(A(0)), (int)A(1), A(2));
    return A(0);
}

static uint32_t allocate(uint64_t bytes) { return (uint32_t)space_map(bytes ? bytes : 1, -1, false); }
static uint32_t empty_text(struct thread *t) { return A(1) ? *(char *)P(0) = 0 : 0; }

#define F(i) bits_float(A(i))
#define COPYING (8 * timing.packet_cycles + A(2) / timing.copy_bytes_per_cycle)
#define SHORT (4 * timing.packet_cycles)
#define MATH(X, name) X(name, timing.libm_cycles, float_bits(name(F(0))))
#define ROUNDING(X, name) X(name, SHORT, float_bits(name(F(0))))

#define FUNCTIONS(X)                                                                           \
    X(memcpy, COPYING, copy(t))                                                                \
    X(memmove, COPYING, copy(t))                                                               \
    X(memset, COPYING, fill(t))                                                                \
    X(memcmp, COPYING, memcmp(P(0), P(1), A(2)))                                               \
    X(malloc, timing.service_cycles, allocate(A(0)))                                           \
    X(calloc, timing.service_cycles, allocate((uint64_t)A(0) * A(1)))                          \
    X(memalign, timing.service_cycles, allocate(A(1)))                                         \
    X(posix_memalign, timing.service_cycles, !(*(uint32_t *)P(0) = allocate(A(2))))            \
    X(free, timing.service_cycles, space_unmap(A(0)))                                          \
    X(snprintf, timing.service_cycles, empty_text(t))                                          \
    X(__hexagon_udivdi3, timing.libm_cycles, A64(2) ? A64(0) / A64(2) : 0)                     \
    X(__extendhfsf2, SHORT, float_bits(half_to_float(A(0))))                                   \
    X(__truncsfhf2, SHORT, half_from_double(F(0), 0x7C00))                                     \
    X(powf, 2 * timing.libm_cycles, float_bits(powf(F(0), F(1))))                              \
    X(fmodf, timing.libm_cycles, float_bits(fmodf(F(0), F(1))))                                \
    X(ldexpf, SHORT, float_bits(ldexpf(F(0), (int)A(1))))                                      \
    MATH(X, expf) MATH(X, exp2f) MATH(X, logf) MATH(X, log2f) MATH(X, log1pf) MATH(X, sinf) MATH(X, cosf) \
    MATH(X, tanhf) MATH(X, erff) MATH(X, sqrtf) ROUNDING(X, floorf) ROUNDING(X, ceilf) ROUNDING(X, roundf)

FUNCTIONS(SERVICE_HANDLER)
const struct form libc_forms[] = {FUNCTIONS(SERVICE_FORM){NULL, NULL, NULL}};
