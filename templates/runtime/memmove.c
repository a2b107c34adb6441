/* LLVM may turn a copy into memmove, which the device's loader is not known to provide. */
#include "dsp_os.h"

#ifdef __hexagon__
void *memmove(void *target, const void *source, size_t bytes) {
    volatile uint8_t *to = target;
    const uint8_t *from = source;
    for (size_t i = 0; i < bytes; i++) {
        size_t at = (const uint8_t *)target < from ? i : bytes - 1 - i;
        to[at] = from[at];
    }
    return target;
}
#endif
