#include "hmx_job.h"

/* Of a conversion's control word. Bit 15 is set as in the code that was checked on devices. */
enum { KEEPS_SUMS = 1, WRAPS = 1 << 15 | 2, BANK_SHIFT = 12 };

/* The last byte clears its accumulator, and makes the other one current. */
ALWAYS_INLINE void store_sums(uint8_t *out, const uint8_t *bias, uint32_t bytes) {
    UNROLL for (uint32_t i = 0; i < 2 * bytes; i++) {
        const uint32_t byte = i % bytes;
        if (!ARCH_HMX_BIAS_BANKS)
            hmx_load_bias(bias + byte * HMX_BIAS_BYTES);
        hmx_store_bytes(out + i * TILE_BYTES,
                        WRAPS | (byte + 1 < bytes) * KEEPS_SUMS | ARCH_HMX_BIAS_BANKS * byte << BANK_SHIFT);
    }
}

/* Each piece is worked out before the last one is issued, so HMX does not wait for that. */
ALWAYS_INLINE void run(const struct hmx_job job, uint32_t bytes) {
    UNROLL for (uint32_t bank = 1; ARCH_HMX_BIAS_BANKS && bank < bytes; bank++)
        hmx_load_bias(job.bias + bank * HMX_BIAS_BYTES + bank);
    const uint8_t *row = job.activations;
    uint32_t piece = hmx_piece(row, job.weights, job.depth);
    NO_UNROLL for (uint32_t r = 0; r < job.rows; r++, row += job.activation_stride) {
        const uint32_t first_of_next = hmx_piece(row + job.activation_stride, job.weights, job.depth);
        NO_UNROLL for (uint32_t t = 0; piece;) {
            const uint32_t end = t + piece;
            const uint32_t next = hmx_piece(row + end * TILE_BYTES, job.weights + end * TILE_BYTES, job.depth - end);
            hmx_multiply_integers(row + t * TILE_BYTES, job.weights + t * TILE_BYTES, piece);
            t = end, piece = next;
        }
        store_sums(job.out + r * job.out_row_stride, job.bias, bytes);
        piece = first_of_next;
    }
}

void hmx_run_integers(const struct hmx_job *job) {
    if (job->kind == HMX_THREE_BYTES)
        run(*job, 3);
    else
        run(*job, 4);
}
