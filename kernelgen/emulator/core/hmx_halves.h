/* The matrix unit in fp16. */
#pragma once

#include "hmx_unit.h"

void hmx_halves_clear(const void *thread);

/* Returns the number of tile multiplies. */
unsigned hmx_halves_multiply(const void *thread, uint64_t activation, uint32_t activation_range, bool deep,
                             uint64_t weight, uint32_t weight_range);

/* Of 32 rows that begin within one tile and end in another. Returns the share of a whole multiply. */
double hmx_halves_multiply_window(const void *thread, uint64_t activation, uint32_t activation_range, uint64_t weight,
                                  uint32_t weight_range);

/* Converts the accumulator, stores it, and clears it. */
void hmx_halves_store(const void *thread, uint64_t address, bool positive_only);
