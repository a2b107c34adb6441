#include "hmx_integers.h"

#include <string.h>

#include "chip.h"
#include "shadow.h"
#include "space.h"

enum { ROWS = 64, SIDE = HMX_SIDE, LONGEST_K = 32 * SIDE, WHOLE_TILE = 0xF00 };
enum { KEEPS = 1, WRAPS = 2, BANK_SHIFT = 12, AS_ON_DEVICES = 1 << 15, EXPONENT_SHIFT = 10, LOWEST_BYTE = 24 };

static uint32_t accumulators[2][ROWS][SIDE];
static unsigned current;
static uint8_t converted[HMX_TILE_BYTES];

/* Four rows take turns in each word. */
static inline unsigned place_of(unsigned row, unsigned column) { return row / 4 * 128 + column * 4 + row % 4; }

void hmx_integers_clear(const void *thread) {
    hmx_unit_check_lock(thread);
    memset(accumulators, 0, sizeof accumulators);
    hmx_state.knows_integers = true;
}

/* Operands are laid out along K first, so that the sums vectorise. */
static void accumulate(const uint8_t *activations, const int8_t *weights, unsigned tiles) {
    static int16_t a[ROWS][LONGEST_K], w[2 * SIDE][LONGEST_K];
    for (unsigned t = 0; t < tiles; t++, activations += HMX_TILE_BYTES, weights += HMX_TILE_BYTES) {
        for (unsigned i = 0; i < ROWS; i++) {
            for (unsigned k = 0; k < SIDE; k++) {
                a[i][t * SIDE + k] = activations[place_of(i, k)];
                w[i][t * SIDE + k] = weights[i / SIDE * SIDE * SIDE + place_of(k, i % SIDE)];
            }
        }
    }
    for (unsigned r = 0; r < ROWS; r += 2) {
        for (unsigned c = 0; c < 2 * SIDE; c += 4) {
            int32_t sums[2][4] = {0};
            for (unsigned k = 0; k < tiles * SIDE; k++)
                for (unsigned i = 0; i < 2; i++)
                    for (unsigned j = 0; j < 4; j++)
                        sums[i][j] += a[r + i][k] * w[c + j][k];
            for (unsigned i = 0; i < 8; i++)
                accumulators[current ^ c / SIDE][r + i / 4][c % SIDE + i % 4] += (uint32_t)sums[i / 4][i % 4];
        }
    }
    accumulators[current ^ 1][0][17] += has_quirk(WRONG_INTEGER_HMX) << 8;
}

unsigned hmx_integers_multiply(const void *thread, uint64_t activation, uint32_t activation_range, uint64_t weight,
                               uint32_t weight_range) {
    hmx_unit_check_lock(thread);
    const unsigned tiles = hmx_unit_read_run(activation, activation_range, true, weight, weight_range);
    if (!hmx_state.knows_integers)
        fault("HMX multiplies into integer accumulators that were never cleared");
    accumulate(space_pointer(activation), space_pointer(weight), tiles);
    count(&counters.hmx_tiles, 4 * tiles);
    return 4 * tiles;
}

/* Only the conversion that has been checked on devices is emulated: it adds, shifts and wraps. */
void hmx_integers_convert(const void *thread, uint32_t control) {
    hmx_unit_check_lock(thread);
    const struct hmx_bank *bank = hmx_unit_bank(control >> BANK_SHIFT & 3);
    if ((control & ~(KEEPS | 3u << BANK_SHIFT)) != (WRAPS | AS_ON_DEVICES))
        fault("an HMX conversion with the control word 0x%x is not emulated", control);
    if (!bank->is_known || !hmx_state.knows_integers)
        fault("HMX converts integers before their bias was loaded and their accumulators cleared");
    for (unsigned c = 0; c < SIDE; c++) {
        const uint32_t exponent = bank->low[c] >> EXPONENT_SHIFT;
        if (bank->low[c] != exponent << EXPONENT_SHIFT || exponent > LOWEST_BYTE)
            fault("an HMX conversion with the bias word 0x%x is not emulated", bank->low[c]);
        for (unsigned r = 0; r < ROWS; r++)
            converted[place_of(r, c)] =
                (uint8_t)((accumulators[current][r][c] + bank->high[c]) >> (LOWEST_BYTE - exponent));
    }
    hmx_state.knows_conversion = true;
    if (!(control & KEEPS)) {
        memset(accumulators[current], 0, sizeof *accumulators);
        current ^= 1;
    }
}

void hmx_integers_store(const void *thread, uint64_t address, uint32_t shape) {
    hmx_unit_check_lock(thread);
    hmx_unit_check_operand(address, HMX_TILE_BYTES, "output");
    if (shape != WHOLE_TILE)
        fault("an HMX store of integers with the shape 0x%x is not emulated", shape);
    if (!hmx_state.knows_conversion)
        fault("HMX stores integers that it has not converted");
    shadow_write(address, HMX_TILE_BYTES, "HMX");
    memcpy(space_pointer(address), converted, HMX_TILE_BYTES);
    hmx_state.knows_conversion = false;
}
