/* The products that HMX makes. It idles between two jobs, so a plain one starts with little ado. */
#pragma once

#include "base.h"

enum { TILE_BYTES = 2048, HMX_BIAS_BYTES = 256, HMX_LONGEST_RUN = 32 };

/* To hand back what fp16 rounds off, HMX multiplies again and takes its first result away. */
enum hmx_kind {
    HMX_PLAIN,
    /* Adds the products with the runs of low parts that there are. With `undo`, `out` gets only the rest of
     * `earlier`. */
    HMX_IN_TERMS,
    /* Each operand's tile is followed by one of low parts. A result is `depth` + 1 tiles, which are to be summed. */
    HMX_IN_PARTS,
    /* The same at a depth of 1, and with `extra` x `earlier` added. */
    HMX_ONTO,
    /* In integers, with 64 rows and 64 columns to a tile. A result is, for 32 columns and then for the others, a tile
     * for each of three or four bytes of the sums. Each byte has a bias of its own, and `columns` is 1. */
    HMX_THREE_BYTES,
    HMX_FOUR_BYTES,
};

/* out[r][c] = activations[r] x weights[c], where each operand is a run of `depth` tiles. No count is zero. */
struct hmx_job {
    const uint8_t *activations, *weights, *bias;
    uint8_t *out;
    uint32_t rows, columns, depth;
    uint32_t activation_stride, weight_stride; /* Bytes from one run to the next. */
    uint32_t out_row_stride, out_column_stride;
    enum hmx_kind kind;
    uint32_t low_activations, low_weights; /* Bytes from a run to that of its low parts, or 0. */
    const uint8_t *undo;            /* A diagonal tile that undoes the bias's scale, and negates. */
    const uint8_t *extra, *earlier; /* `earlier` lies as `out` does. */
};

void hmx_run_precise(const struct hmx_job *);
void hmx_run_integers(const struct hmx_job *);

/* How many tiles one instruction may take. Split runs accumulate alike. */
ALWAYS_INLINE uint32_t hmx_piece(const uint8_t *activations, const uint8_t *weights, uint32_t depth) {
    const uint32_t further = max_u32((uintptr_t)activations % VTCM_PAGE_BYTES, (uintptr_t)weights % VTCM_PAGE_BYTES);
    return min_u32(min_u32(depth, HMX_LONGEST_RUN), (VTCM_PAGE_BYTES - further) / TILE_BYTES);
}

/* Each piece is worked out before the last one is issued, so HMX does not wait for that. */
ALWAYS_INLINE void hmx_multiply_from(const uint8_t *activations, const uint8_t *weights, uint32_t depth, uint32_t piece) {
    NO_UNROLL while (__builtin_expect(depth > piece, 0)) {
        const uint32_t bytes = piece * TILE_BYTES;
        const uint32_t next = hmx_piece(activations + bytes, weights + bytes, depth -= piece);
        hmx_multiply(activations, weights, piece);
        activations += bytes, weights += bytes, piece = next;
    }
    hmx_multiply(activations, weights, piece);
}

ALWAYS_INLINE void hmx_multiply_run(const uint8_t *activations, const uint8_t *weights, uint32_t depth) {
    hmx_multiply_from(activations, weights, depth, hmx_piece(activations, weights, depth));
}

ALWAYS_INLINE void hmx_run_plain(const struct hmx_job *job) {
    const uint8_t *weights = job->weights;
    uint8_t *column = job->out;
    uint32_t columns = job->columns;
    NO_UNROLL do {
        const uint8_t *activations = job->activations;
        const uint32_t depth = job->depth, stride = job->activation_stride, out_stride = job->out_row_stride;
        uint8_t *out = column;
        uint32_t rows = job->rows, piece = hmx_piece(activations, weights, depth);
        NO_UNROLL do {
            const uint32_t next = hmx_piece(activations + stride, weights, depth);
            hmx_multiply_from(activations, weights, depth, piece);
            hmx_store(out);
            activations += stride, out += out_stride, piece = next;
        } while (--rows);
        weights += job->weight_stride, column += job->out_column_stride;
    } while (--columns);
}

ALWAYS_INLINE void hmx_run(const struct hmx_job *job) {
    hmx_load_bias(job->bias);
    if (__builtin_expect(job->kind == HMX_PLAIN, 1))
        hmx_run_plain(job);
    else if (job->kind >= HMX_THREE_BYTES)
        hmx_run_integers(job);
    else
        hmx_run_precise(job);
}
