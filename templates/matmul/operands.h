/* Moving operands between DDR and VTCM. */
#pragma once

#include "bytes.h"
#include "product.h"

/* Moves rows of the product between a panel and a tensor that has a row for each. */
void move_rows(struct product *p, uint8_t *panel, uint32_t pitch, const struct tensor *t, struct place at,
               bool storing);

/* A place within the product, as one within its tensors. */
static inline struct place in_tensors(const struct product *p, struct place at) {
    at.row += p->first_row, at.i2 = p->i2, at.i3 = p->i3;
    return at;
}

/* Each takes a row for each of the place's, or else one, after the last. */
void fetch_operands(struct product *p, const struct operand *, uint32_t count, uint8_t *panel, uint32_t pitch,
                    struct place at);

/* 0 if one row stands for all. */
static inline uint32_t pitch_of(const struct product *p, const struct operand *operand, uint32_t pitch) {
    return operand->one_row || operand->absent || (!p->uses && operand->tensor.ne[1] == 1) ? 0 : pitch;
}

/* Of weights that are not tiled. */
static inline uint32_t staged_row_bytes(const struct product *p, uint32_t k) {
    return p->job->IN_BYTES ? pitch_of_bytes(k) : panel_pitch(k);
}

static inline uint32_t staged_strip_bytes(const struct product *p, uint32_t k) {
    return p->team->format ? stored_along(p->team->format, k) * p->team->format->pitch
                           : TILE_SIDE * staged_row_bytes(p, k);
}

static inline const struct prefetched *prefetched_for(const struct product *p, const struct unit *unit) {
    return p->team->prefetched[unit->part - p->job->parts];
}

void fetch_weights(struct product *p, struct unit *unit, uint8_t *staged);

static inline uint8_t *staged_strip(const struct product *p, const struct unit *unit, uint32_t s) {
    return unit->staged + s * staged_strip_bytes(p, unit->k.size);
}

/* Returns a strip of F16 weights as HMX tiles: where it was fetched to, or else in `tiles`. */
const uint8_t *f16_strip_as_tiles(const struct product *p, const struct unit *unit, uint32_t s, uint8_t *tiles);

static inline struct place results_of(const struct unit *unit, uint32_t first, uint32_t rows) {
    return (struct place){.column = unit->first, .row = first, .columns = unit->count, .rows = rows};
}

/* Well before it is needed, into rows of BM. */
void fetch_addend(struct product *p, struct unit *unit, const struct tensor *addend, uint8_t *panel);

/* To the results of the rows from `first` on. Both panels have rows of BM. */
void add_addend(struct product *p, const struct unit *unit, uint8_t *results, uint8_t *panel, uint32_t first,
                uint32_t rows, bool careful);
