/* Matrix products on HMX and HVX. An op describes its job, and these do the rest. */
#pragma once

#include "operand.h"
#include "share.h"
#include "weights.h"

/* A worker's own. */
struct matmul_buffers {
    uint8_t *staged_x, *staged_w, *w_tiles, *products, *results, *addends, *scratch, *columns, *bias, *integer_biases;
    uint8_t *row_values, *kept_values, *surveyed; /* For a prologue with reductions. */
    uint8_t *further;                             /* An epilogue's results after the first. */
    uint8_t *w_magnitudes, *own_floors, *floors;  /* For the screen. */
    uint8_t *exact_w, *exact_x;                   /* For the rows that fail it. */
    uint8_t *own_x, *own_magnitudes;              /* For a worker that takes whole products. */
};

/* Several weight matrices may share the activations. */
struct matmul_part {
    const struct tensor *w, *addend, *out;
};

/* It makes the activations, in the place of its first input. */
struct prologue {
    struct operand in[MAX_OPERANDS];
    struct pass passes[MAX_PASSES];
    uint32_t n_inputs, n_passes;
};

enum { MAX_TERMS = HTP_OP_MAX_OUTPUTS };

/* A formula around some products, which are the first inputs of its epilogue. */
struct formula {
    struct term {
        const struct tensor *w, *x;
        const struct prologue *prologue;
    } terms[MAX_TERMS];
    struct operand in[MAX_OPERANDS], out[HTP_OP_MAX_OUTPUTS];
    uint32_t n_terms, n_inputs, n_results;
    panel_kernel *epilogue;
};

/* The names in capitals are those of defaults/matmul.toml, which explains them. */
struct matmul {
    const char *name;
    const struct op *op;
    const struct tensor *x, *ids;
    struct matmul_part parts[HTP_OP_MAX_OUTPUTS];
    uint32_t n_parts; /* With a formula it is 1, and JOINT parts have the same share. */
    const struct prologue *prologue;
    struct formula *formula;

    enum { HVX, FP16_HMX, INTEGER_HMX } unit;
    uint32_t K, ROWS, PER_TOKEN, ALONE, READY, WIDE_FLOAT, PARTS, BITS, GRAIN, IN_BYTES, FINE, X_ELEMENT;
    uint32_t WORKERS, BK, BN, BM, BX, BO, BU, CHUNKS, FIRST_CHUNK, RESIDENT, JOINED, AHEAD;
    uint32_t JOINT, X_WHOLE, X_SINGLE, OUT_WHOLE, OUT_SINGLE, KEPT_VALUES, SURVEY;
    uint8_t *x_tiles, *magnitudes, *staged_ids, *uses;

    void *own; /* The op's job. */
    struct matmul_buffers (*find_buffers)(const void *own, const struct worker *);
    status (*replan)(struct matmul *); /* Chooses tiles for the step and the VTCM of `op`, and lays it out again. */
};

/* Makes the products of a step those of the job. */
void matmul_select(struct matmul *, const struct formula *, uint32_t step, const struct tensor *out);

MUST_USE status matmul_dense(struct matmul *);

/* `ids` names the experts of each token. */
MUST_USE status matmul_experts(struct matmul *);
