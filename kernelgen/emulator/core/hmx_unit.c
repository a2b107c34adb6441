#include "hmx_unit.h"

#include <string.h>

#include "chip.h"
#include "shadow.h"
#include "space.h"

enum { MAX_RUN = 32, BIAS_BYTES = 256 };

struct hmx_state hmx_state;

static _Atomic(const void *) owner;
static atomic_bool powered;

void hmx_unit_power(bool on) { powered = on; }

bool hmx_unit_lock(const void *thread) {
    const void *nobody = NULL;
    if (!powered)
        fault("HMX was locked without its power vote");
    if (has_quirk(NO_HMX) || !atomic_compare_exchange_strong(&owner, &nobody, thread))
        return false;
    hmx_state.knows_halves = hmx_state.knows_integers = hmx_state.knows_conversion = !chip.strict;
    for (unsigned i = 0; i < HMX_BANKS; i++)
        hmx_state.banks[i].is_known = !chip.strict;
    return true;
}

bool hmx_unit_unlock(const void *thread) { return atomic_compare_exchange_strong(&owner, &thread, NULL); }

void hmx_unit_check_lock(const void *thread) {
    if (atomic_load_explicit(&owner, memory_order_relaxed) != thread)
        fault("HMX was used by a thread that does not hold its lock");
}

void hmx_unit_check_operand(uint64_t address, uint32_t alignment, const char *operand) {
    if (!in_vtcm(address))
        fault("HMX %s outside VTCM", operand);
    if (address % alignment)
        fault("HMX %s is not aligned to %u bytes", operand, alignment);
}

struct hmx_bank *hmx_unit_bank(unsigned number) {
    if (number && chip.arch < 75 && chip.strict)
        fault("v%u has one HMX bias bank, and none with the number %u", chip.arch, number);
    return &hmx_state.banks[has_quirk(ONE_BIAS_BANK) ? 0 : number];
}

void hmx_unit_load_bias(const void *thread, uint64_t address) {
    hmx_unit_check_lock(thread);
    struct hmx_bank *bank = hmx_unit_bank(address % HMX_BANKS);
    address -= address % HMX_BANKS;
    hmx_unit_check_operand(address, BIAS_BYTES, "bias");
    shadow_read(address, BIAS_BYTES, "HMX");
    memcpy(bank, space_pointer(address), BIAS_BYTES);
    bank->is_known = true;
    hmx_state.last_stored = NULL;
}

unsigned hmx_unit_read_run(uint64_t activation, uint32_t activation_range, bool deep, uint64_t weight,
                           uint32_t weight_range) {
    const unsigned tiles = deep ? activation_range / HMX_TILE_BYTES + 1 : 1;
    hmx_unit_check_operand(activation, HMX_TILE_BYTES, "activation");
    hmx_unit_check_operand(weight, 128, "weight");
    if (tiles > MAX_RUN || activation_range != tiles * HMX_TILE_BYTES - 1 || weight_range != activation_range)
        fault("HMX ranges 0x%x and 0x%x are not a run of 1 to 32 whole tiles", activation_range, weight_range);
    if (crosses_a_page(activation, activation + activation_range) || crosses_a_page(weight, weight + weight_range))
        fault("an HMX run crosses a boundary of %u KiB", page_kib());
    shadow_read(activation, tiles * HMX_TILE_BYTES, "HMX");
    shadow_read(weight, tiles * HMX_TILE_BYTES, "HMX");
    return tiles;
}
