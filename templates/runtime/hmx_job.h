/* The products that HMX makes. It idles between two jobs, so a plain one starts with little ado. */
#pragma once

#include "base.h"

enum { TILE_BYTES = 2048, HMX_BIAS_BYTES = 256, HMX_LONGEST_RUN = 32 };

/* Each kind but the first also hands back what fp16 rounds off: it multiplies again, and takes its result away. */
enum hmx_kind {
    HMX_PLAIN,
    /* `out` gets only that rest, of the results in `earlier`, and with activations x `extra` added. */
    HMX_REST,
    /* Each operand's tile is followed by one of low parts. A result is `depth` + 1 tiles, which are to be summed. */
    HMX_IN_PARTS,
    /* The same at a depth of 1, and with `extra` x `earlier` added. */
    HMX_ONTO,
};

/* out[r][c] = activations[r] x weights[c], where each operand is a run of `depth` tiles. No count is zero. */
struct hmx_job {
    const uint8_t *activations, *weights, *bias;
    uint8_t *out;
    uint32_t rows, columns, depth;
    uint32_t activation_stride, weight_stride; /* Bytes from one run to the next. */
    uint32_t out_row_stride, out_column_stride;
    enum hmx_kind kind;
    const uint8_t *undo;            /* A diagonal tile that undoes the bias's scale, and negates. */
    const uint8_t *extra, *earlier; /* `earlier` lies as `out` does. */
};

void hmx_run_precise(const struct hmx_job *);

ALWAYS_INLINE void hmx_multiply_run(const uint8_t *activations, const uint8_t *weights, uint32_t depth) {
    NO_UNROLL for (; __builtin_expect(depth > HMX_LONGEST_RUN, 0); depth -= HMX_LONGEST_RUN) {
        hmx_multiply(activations, weights, HMX_LONGEST_RUN);
        activations += HMX_LONGEST_RUN * TILE_BYTES, weights += HMX_LONGEST_RUN * TILE_BYTES;
    }
    hmx_multiply(activations, weights, depth);
}

ALWAYS_INLINE void hmx_run_plain(const struct hmx_job *job) {
    const uint8_t *weights = job->weights;
    uint8_t *column = job->out;
    uint32_t columns = job->columns;
    NO_UNROLL do {
        const uint8_t *activations = job->activations;
        const uint32_t depth = job->depth, stride = job->activation_stride, out_stride = job->out_row_stride;
        uint8_t *out = column;
        uint32_t rows = job->rows;
        NO_UNROLL do {
            hmx_multiply_run(activations, weights, depth);
            hmx_store(out);
            activations += stride, out += out_stride;
        } while (--rows);
        weights += job->weight_stride, column += job->out_column_stride;
    } while (--columns);
}

ALWAYS_INLINE void hmx_run(const struct hmx_job *job) {
    hmx_load_bias(job->bias);
    if (__builtin_expect(job->kind == HMX_PLAIN, 1))
        hmx_run_plain(job);
    else
        hmx_run_precise(job);
}
