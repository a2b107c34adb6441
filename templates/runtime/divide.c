/* Hexagon has no integer divide, so the compiler calls these. The SDK brings its own. */
#include <stdint.h>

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
