/* The matrix unit in fp16. `thread` identifies the caller, which must hold the lock. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

void hmx_unit_power(bool on);
bool hmx_unit_lock(const void *thread);
bool hmx_unit_unlock(const void *thread);

void hmx_unit_clear(const void *thread);
void hmx_unit_load_bias(const void *thread, uint64_t address);

/* Returns the number of tile multiplies. */
unsigned hmx_unit_multiply(const void *thread, uint64_t activation, uint32_t activation_range, bool deep,
                           uint64_t weight, uint32_t weight_range);

/* Of 32 rows that begin within one tile and end in another. Returns the share of a whole multiply. */
double hmx_unit_multiply_window(const void *thread, uint64_t activation, uint32_t activation_range, uint64_t weight,
                                uint32_t weight_range);

/* Converts the accumulator, stores it, and clears it. */
void hmx_unit_store(const void *thread, uint64_t address, bool positive_only);
