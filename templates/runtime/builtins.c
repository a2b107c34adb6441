/* What upstream LLVM calls and the SDK would link in: Hexagon has no integer divide. */
#include "dsp_os.h"

static inline uint32_t divide(uint32_t n, uint32_t d, uint32_t *remainder) {
    uint32_t quotient = 0;
    if (d && !(d & (d - 1))) {
        *remainder = n & (d - 1);
        return n >> __builtin_ctz(d);
    }
    if (d && n >= d) {
        int steps = __builtin_clz(d) - __builtin_clz(n);
        for (d <<= steps; steps >= 0; steps--, d >>= 1) {
            quotient = quotient << 1 | (n >= d);
            n -= n >= d ? d : 0;
        }
    }
    *remainder = n;
    return quotient;
}

uint32_t __hexagon_udivsi3(uint32_t n, uint32_t d) {
    uint32_t remainder;
    return divide(n, d, &remainder);
}

uint32_t __hexagon_umodsi3(uint32_t n, uint32_t d) {
    uint32_t remainder;
    divide(n, d, &remainder);
    return remainder;
}

void *__hexagon_memcpy_likely_aligned_min32bytes_mult8bytes(void *target, const void *source, size_t bytes) {
    return memcpy(target, source, bytes);
}
