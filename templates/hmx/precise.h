/* Matrix products on HMX that are nearly as exact as f32. An operand goes as an fp16 and what that rounded off, and
 * HMX hands back its result in parts too. */
#pragma once

#include "tiles.h"

enum { PARTS_BYTES = 2 * TILE_BYTES };

/* A matrix as `runs` runs of `depth` tiles, each followed by its low parts. `unit` holds what they are multiplied
 * by. */
struct parts {
    uint8_t *tiles, *unit;
    uint32_t runs, depth;
};

/* From whole tiles of f32, whose rows have no gaps. A left operand runs along its rows, and a right along its
 * columns. */
void split_left(const struct parts *, const uint8_t *rows);
void split_right(const struct parts *, const uint8_t *rows);
void join_right(uint8_t *rows, const struct parts *);

/* `constants` has room for a tile and a bias. */
struct multiplier {
    struct hmx_queue *queue;
    uint8_t *constants;
};

void multiplier_init(struct multiplier);

/* A product that HMX is making. */
struct pending {
    HVX_Vector unit;
    const uint8_t *tiles;
    uint32_t rows, columns, depth, row_stride, column_stride;
    hmx_ticket ticket;
};

/* `tiles` has room for `depth` + 1 tiles for each of the result's. */
void submit_product(struct multiplier, struct pending *, const struct parts *left, const struct parts *right,
                    uint8_t *tiles);

/* Both wait, and leave rows with no gaps. The second is for a depth of 1, and adds row r times vector r of `keep`. */
void collect_product(struct multiplier, const struct pending *, uint8_t *rows);
void add_product(struct multiplier, const struct pending *, uint8_t *rows, const uint8_t *keep);

/* to = keep * from + left x rows, where `to` and `from` are right operands and `left` has a depth of 1. The sum never
 * leaves HMX's tiles. `room` holds the parts of `rows`, and two more tiles. */
hmx_ticket submit_update(struct multiplier, const struct parts *to, const struct parts *from, HVX_Vector keep,
                         const struct parts *left, const uint8_t *rows, uint8_t *room);
