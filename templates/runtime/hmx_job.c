/* The accumulator has only 22 fraction bits, so a large term is taken away as soon as it is whole. */
#include "hmx_job.h"

ALWAYS_INLINE void add_low_parts(const uint8_t *activations, const uint8_t *weights) {
    hmx_multiply(activations + TILE_BYTES, weights, 1);
    hmx_multiply(activations, weights + TILE_BYTES, 1);
}

ALWAYS_INLINE void multiply_in_parts(const struct hmx_job *job, const uint8_t *activations, const uint8_t *weights,
                                     uint8_t *out) {
    const uint32_t end = job->depth * 2 * TILE_BYTES;
    NO_UNROLL for (uint32_t at = 0; at < end; at += 2 * TILE_BYTES) {
        hmx_multiply(activations + at, weights + at, 1);
        hmx_store(out + at / 2);
    }
    NO_UNROLL for (uint32_t at = 0; at < end; at += 2 * TILE_BYTES) {
        hmx_multiply(activations + at, weights + at, 1);
        hmx_multiply(job->undo, out + at / 2, 1);
        add_low_parts(activations + at, weights + at);
    }
    hmx_store(out + end / 2);
}

ALWAYS_INLINE void multiply_onto(const struct hmx_job *job, const uint8_t *activations, const uint8_t *weights,
                                 const uint8_t *earlier, uint8_t *out) {
    hmx_multiply(activations, weights, 1);
    hmx_multiply(job->extra, earlier, 1);
    hmx_store(out);
    hmx_multiply(activations, weights, 1);
    hmx_multiply(job->extra, earlier, 1);
    hmx_multiply(job->undo, out, 1);
    add_low_parts(activations, weights);
    add_low_parts(job->extra, earlier);
    hmx_store(out + TILE_BYTES);
}

ALWAYS_INLINE void run(const struct hmx_job job, enum hmx_kind kind) {
    NO_UNROLL for (uint32_t c = 0; c < job.columns; c++) {
        NO_UNROLL for (uint32_t r = 0; r < job.rows; r++) {
            const uint8_t *activations = job.activations + r * job.activation_stride;
            const uint8_t *weights = job.weights + c * job.weight_stride;
            const uint32_t at = r * job.out_row_stride + c * job.out_column_stride;
            if (kind == HMX_IN_PARTS) {
                multiply_in_parts(&job, activations, weights, job.out + at);
            } else if (kind == HMX_ONTO) {
                multiply_onto(&job, activations, weights, job.earlier + at, job.out + at);
            } else {
                hmx_multiply_run(activations, weights, job.depth);
                if (job.undo)
                    hmx_multiply(job.undo, job.earlier + at, 1);
                if (job.low_weights)
                    hmx_multiply_run(activations, weights + job.low_weights, job.depth);
                if (job.low_activations)
                    hmx_multiply_run(activations + job.low_activations, weights, job.depth);
                hmx_store(job.out + at);
            }
        }
    }
}

void hmx_run_precise(const struct hmx_job *job) {
    if (job->kind == HMX_IN_PARTS)
        run(*job, HMX_IN_PARTS);
    else if (job->kind == HMX_ONTO)
        run(*job, HMX_ONTO);
    else
        run(*job, HMX_IN_TERMS);
}
