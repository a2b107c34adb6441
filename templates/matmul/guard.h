/* Keeps a product in integers about as accurate as ggml's CPU code. It chooses the rows that need the weights' low
 * bytes too, and gives floors to those for which even that may not do. */
#pragma once

#include "requantise.h"
#include "sums.h"

enum { MOST_ROW_TILES = 32 };

/* For each tile of a stage's rows. */
struct flatness {
    float greatest[MOST_ROW_TILES];
};

/* Once for each stage, when it has been tiled. */
void note_rows(struct product *p, const struct mma *mma, struct flatness *flatness);

/* A bit for each tile of rows. */
uint32_t tiles_to_refine(const struct product *p, const struct unit *unit, const struct requantised *strips,
                         const struct flatness *flatness);

/* For strip `s`, and a refined tile from row `r` of the block on. */
void raise_floors(struct product *p, const struct requantised *strip, const struct results *block, uint32_t s,
                  uint32_t r);

/* After the last chunk. */
bool needs_screen(const struct product *p, const struct unit *unit, const struct results *block);
