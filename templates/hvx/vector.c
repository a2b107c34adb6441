#include "vector.h"

#define RAMP_4(n) n, n + 1, n + 2, n + 3
#define RAMP_16(n) RAMP_4(n), RAMP_4(n + 4), RAMP_4(n + 8), RAMP_4(n + 12)
#define RAMP_64(n) RAMP_16(n), RAMP_16(n + 16), RAMP_16(n + 32), RAMP_16(n + 48)

_Alignas(VECTOR_BYTES) const uint8_t byte_ramp[VECTOR_BYTES] = {RAMP_64(0), RAMP_64(64)};
