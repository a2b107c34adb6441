#include "hmx_halves.h"

#include <string.h>

#include "chip.h"
#include "half.h"
#include "shadow.h"
#include "space.h"

enum { SIDE = HMX_SIDE, TILE_BYTES = HMX_TILE_BYTES, PRODUCTS_PER_ADD = 8, ROW_BITS = 0x782 };

typedef float floats __attribute__((vector_size(32)));
typedef uint32_t words __attribute__((vector_size(32)));
enum { ROW_VECTORS = SIDE * sizeof(float) / sizeof(floats) };

typedef union {
    float at[SIDE][SIDE];
    floats row[SIDE][ROW_VECTORS];
} matrix;

struct bias {
    float scale[SIDE], before[SIDE], after[SIDE];
};

static matrix accumulator;
static uint32_t before_last_store[TILE_BYTES / 4];

void hmx_halves_clear(const void *thread) {
    hmx_unit_check_lock(thread);
    memset(&accumulator, 0, sizeof accumulator);
    hmx_state.knows_halves = true;
}

static void read_bias(struct bias *bias) {
    float (*const read)(uint32_t) = has_quirk(HMX_INFINITIES) ? half_to_float : half_as_number;
    const struct hmx_bank *bank = hmx_unit_bank(0);
    for (int c = 0; c < SIDE; c++) {
        if (bank->high[c] & 0xFFFF)
            fault("HMX shaping functions and extra bias bits are not emulated");
        bias->scale[c] = has_quirk(NO_FP16_HMX) || (has_quirk(WRONG_FP16_HMX) && c == 17) ? 0 : read(bank->low[c]);
        bias->after[c] = read(bank->low[c] >> 16);
        bias->before[c] = read(bank->high[c] >> 16);
    }
}

static inline float half_unless_subnormal(uint32_t h) { return h & 0x7C00 ? half_as_number(h) : 0; }

/* Word c of row pair p holds elements (2p, c) and (2p + 1, c). */
static inline void unpack_as(float (*read)(uint32_t), matrix *restrict out, const uint32_t *restrict tile) {
    for (int p = 0; p < SIDE / 2; p++) {
        for (int c = 0; c < SIDE; c++) {
            out->at[2 * p][c] = read(tile[p * SIDE + c]);
            out->at[2 * p + 1][c] = read(tile[p * SIDE + c] >> 16);
        }
    }
}

static void unpack(matrix *out, const uint32_t *tile) {
    tile = tile == hmx_state.last_stored ? before_last_store : tile;
    if (has_quirk(HMX_INFINITIES))
        unpack_as(half_to_float, out, tile);
    else if (has_quirk(HMX_FLUSHES_SUBNORMALS))
        unpack_as(half_unless_subnormal, out, tile);
    else
        unpack_as(half_as_number, out, tile);
}

/* The accumulator has one fraction bit less than a float; what falls off sets the lowest bit. */
static inline void accumulate_into(floats *total, const floats *sum) {
    words bits = (words)(*total + *sum);
    *total = (floats)((bits & ~1u) | (bits & 1) << 1);
}

static void accumulate(const matrix *a, const matrix *w) {
    if (!hmx_state.knows_halves)
        fault("HMX multiplies into an accumulator that was never cleared");
    for (int r = 0; r < SIDE; r += 2) {
        for (int first = 0; first < SIDE; first += PRODUCTS_PER_ADD) {
            floats sum[2][ROW_VECTORS] = {0};
            for (int k = first; k < first + PRODUCTS_PER_ADD; k++)
                for (int i = 0; i < 2; i++)
                    for (int v = 0; v < ROW_VECTORS; v++)
                        sum[i][v] += a->at[r + i][k] * w->row[k][v];
            for (int i = 0; i < 2; i++)
                for (int v = 0; v < ROW_VECTORS; v++)
                    accumulate_into(&accumulator.row[r + i][v], &sum[i][v]);
        }
    }
}

unsigned hmx_halves_multiply(const void *thread, uint64_t activation, uint32_t activation_range, bool deep,
                             uint64_t weight, uint32_t weight_range) {
    hmx_unit_check_lock(thread);
    const unsigned tiles = hmx_unit_read_run(activation, activation_range, deep, weight, weight_range);
    for (unsigned t = 0; t < tiles && !chip.skips_float_arithmetic; t++) {
        matrix a, w;
        unpack(&a, space_pointer(activation + t * TILE_BYTES));
        unpack(&w, space_pointer(weight + t * TILE_BYTES));
        accumulate(&a, &w);
    }
    count(&counters.hmx_tiles, tiles);
    return tiles;
}

/* The activation's low bits hold the first row, and its range the last channel and the way to the next tile. */
double hmx_halves_multiply_window(const void *thread, uint64_t activation, uint32_t activation_range, uint64_t weight,
                                  uint32_t weight_range) {
    const unsigned first = (activation >> 6 & 30) | (activation >> 1 & 1);
    const unsigned channels = (activation_range >> 2 & 31) + 1, weight_bytes = channels * TILE_BYTES / SIDE;
    const uint64_t tile = activation - (activation & ROW_BITS), next = tile + (activation_range & -TILE_BYTES);
    hmx_unit_check_lock(thread);
    hmx_unit_check_operand(tile, TILE_BYTES, "activation");
    hmx_unit_check_operand(weight, 128, "weight");
    if ((activation_range & ROW_BITS) != ROW_BITS || channels % 4 || weight_range != weight_bytes - 1)
        fault("an HMX window with the ranges 0x%x and 0x%x is not emulated", activation_range, weight_range);
    if (!chip.skips_float_arithmetic) {
        matrix both[2], a = {0}, w;
        uint32_t weights[TILE_BYTES / 4] = {0};
        unpack(&both[0], space_pointer(tile));
        unpack(&both[1], space_pointer(first ? next : tile));
        for (unsigned r = 0, from = first; r < SIDE; r++, from++)
            memcpy(a.at[r], both[from / SIDE].at[from % SIDE], channels * sizeof(float));
        unpack(&w, memcpy(weights, space_pointer(weight), weight_bytes));
        accumulate(&a, &w);
    }
    count(&counters.hmx_tiles, 1);
    return (double)channels / SIDE;
}

/* The converter keeps 14 bits of the sum, and a sticky bit, before it scales. */
static inline uint32_t convert(const struct bias *bias, float sum, int c, float least, int32_t limit) {
    uint32_t bits = float_bits(sum + bias->before[c]);
    float kept = bits_float((bits & ~0x3FFu) | ((bits & 0x3FF) != 0) << 10);
    double value = (double)kept * bias->scale[c] + bias->after[c];
    return half_from_double(value < least ? least : value, limit);
}

void hmx_halves_store(const void *thread, uint64_t address, bool positive_only) {
    hmx_unit_check_lock(thread);
    hmx_unit_check_operand(address, TILE_BYTES, "output");
    if (!hmx_unit_bank(0)->is_known || !hmx_state.knows_halves)
        fault("HMX stores a tile before its bias was loaded and its accumulator cleared");
    shadow_write(address, TILE_BYTES, "HMX");
    uint32_t *restrict tile = space_pointer(address);
    struct bias bias;
    read_bias(&bias);
    const float least = positive_only ? 0 : -INFINITY;
    const int32_t limit = has_quirk(HMX_INFINITIES) ? 0x7C00 : 0x7FFF;
    if (has_quirk(STALE_HMX))
        hmx_state.last_stored = space_pointer(address), memcpy(before_last_store, tile, TILE_BYTES);
    for (int p = 0; p < SIDE / 2 && !chip.skips_float_arithmetic; p++)
        for (int c = 0; c < SIDE; c++)
            tile[p * SIDE + c] = convert(&bias, accumulator.at[2 * p][c], c, least, limit) |
                                 convert(&bias, accumulator.at[2 * p + 1][c], c, least, limit) << 16;
    memset(&accumulator, 0, sizeof accumulator);
}
