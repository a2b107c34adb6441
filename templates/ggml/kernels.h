/* The kernels of this build, and the patterns of ggml's ops that they stand for. */
#pragma once

#include <stdbool.h>

#include "abi.h"
#include "identity.h"

enum { SLOTS = HTP_OP_MAX_INPUTS + HTP_OP_MAX_OUTPUTS, FIRST_RESULT = HTP_OP_MAX_INPUTS, MAX_STEPS = 16 };

struct op;

struct kernel {
    const char *name;
    uint32_t opcode;
    enum htp_status (*admit)(const struct op *, uint32_t *vtcm_bytes);
    uint16_t params;   /* A bit for each that it reads. */
    uint16_t weights;  /* A bit for each source that it multiplies, best in tiles. */
    uint16_t tiled;    /* It can read these from tiles. */
    uint16_t in_place; /* A result may lie exactly where one of these does. */
    int8_t backend;    /* For a product: the param that chooses HMX or HVX. Else -1. */
    int8_t precision;  /* And the one that lets HMX requantise weights, while it is 0. */
};

/* By the name that `ggml_op_desc` gives. */
struct service {
    const char *op;
    const struct kernel *kernel;
};

struct source_rule {
    enum { ABSENT, EARLIER_STEP, INPUT } kind;
    uint8_t index; /* Of the step, or among the sources of the pattern's kernel. */
};

struct param_rule {
    enum { ANY, CONSTANT, SCALAR } kind;
    int32_t value; /* Its bits, or its place among the params of the pattern's kernel. */
};

struct step {
    const struct kernel *kernel;
    struct source_rule sources[HTP_OP_MAX_INPUTS];
    struct param_rule params[HTP_OP_MAX_PARAMS];
};

struct pattern {
    const struct kernel *kernel;
    const struct step *steps;
    uint8_t n_steps, n_results, results[HTP_OP_MAX_OUTPUTS]; /* The step that gives each. */
    int32_t params[HTP_OP_MAX_PARAMS];                       /* The kernel's defaults. */
};

/* Each ends with an entry of zeros. The user's patterns come first, and then the longest. */
extern const struct kernel *const kernels[];
extern const struct service services[];
extern const struct pattern patterns[];

/* The wire's number for a type of ggml's, or TYPE_NUMBERS. */
uint32_t type_number(const char *name, size_t block_elements, size_t block_bytes);

/* Runs the kernel's own checks. Returns null and the VTCM that it would use, or why it would refuse. A tensor's `data` may be anything. */
const char *kernel_refusal(const struct kernel *, const int32_t *params, const struct htp_tensor *const tensors[SLOTS],
                           const struct grant *, uint32_t n_npus, uint32_t *vtcm_bytes);
