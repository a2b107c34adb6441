/* The matrix unit in integers: 64 rows of unsigned bytes, times 64 columns of signed ones. */
#pragma once

#include "hmx_unit.h"

void hmx_integers_clear(const void *thread);

/* Returns the number of 32x32x32 multiplies. */
unsigned hmx_integers_multiply(const void *thread, uint64_t activation, uint32_t activation_range, uint64_t weight,
                               uint32_t weight_range);

/* Takes a byte of each sum in the current accumulator. Unless that is kept, it is cleared and the other is next. */
void hmx_integers_convert(const void *thread, uint32_t control);

void hmx_integers_store(const void *thread, uint64_t address, uint32_t shape);
