/* The matrix unit: its lock, its bias banks and its operands. `thread` identifies the caller, which must hold the
 * lock. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { HMX_SIDE = 32, HMX_TILE_BYTES = 2048, HMX_BANKS = 4 };

/* From the lock on, nothing is known of the state that another client left. */
extern struct hmx_state {
    struct hmx_bank {
        uint32_t low[HMX_SIDE], high[HMX_SIDE];
        bool is_known;
    } banks[HMX_BANKS];
    bool knows_halves, knows_integers, knows_conversion;
    const uint32_t *last_stored; /* Since the bias was loaded. Only for STALE_HMX. */
} hmx_state;

void hmx_unit_power(bool on);
bool hmx_unit_lock(const void *thread);
bool hmx_unit_unlock(const void *thread);

/* The low bits of the address choose the bank. */
void hmx_unit_load_bias(const void *thread, uint64_t address);
struct hmx_bank *hmx_unit_bank(unsigned number);

void hmx_unit_check_lock(const void *thread);
void hmx_unit_check_operand(uint64_t address, uint32_t alignment, const char *operand);

/* Checks the operands of a multiply, and returns how many tiles each has. */
unsigned hmx_unit_read_run(uint64_t activation, uint32_t activation_range, bool deep, uint64_t weight,
                           uint32_t weight_range);
