/* Products in f32 on HVX, from the operands as they are stored. They are slow, and serve the rows that fp16 or integers
 * cannot hold. */
#pragma once

#include "product.h"

void widen_float_rows(const struct product *p, uint8_t *rows, uint32_t count, uint32_t k);

/* Some rows of one vector of results, with a bit for each of 32 from `first` on. */
struct chosen_rows {
    uint8_t *sums;
    uint32_t pitch, first, bits;
};

/* `x` has a row for each bit. */
void add_exact_products(const struct product *p, struct chosen_rows rows, uint8_t *strip, uint32_t count,
                        const uint8_t *x, uint32_t k);

void clear_chosen(struct chosen_rows rows);

/* Fetches both operands again, for the part `k` of K and strip `s` of a unit. */
void recompute(struct product *p, const struct unit *unit, uint32_t s, struct chunk k, struct chosen_rows rows,
               bool x_is_finite);

/* Its results have not been stored yet, so it is still there if they replace it. */
void add_addend_again(struct product *p, const struct unit *unit, uint32_t s, struct chosen_rows rows);
