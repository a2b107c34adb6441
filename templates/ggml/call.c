#include "call.h"

/* Places among the params of ggml's products and attention. */
enum { ACCUMULATOR_PRECISION = 0, HINT = 1, SOURCE_PRECISION = 3, ATTENTION_PRECISION = 3, MOST_VISIBLE_KEYS = 4 };
enum { IS_HADAMARD = 1, PRECISION_OF_F16 = 20, PLAIN_PRECISION = 1, ON_HVX = 2 };

bool needs_no_kernel(const struct ggml_tensor *node) {
    return node->op == GGML_OP_NONE || node->op == GGML_OP_RESHAPE || node->op == GGML_OP_VIEW ||
           node->op == GGML_OP_PERMUTE || node->op == GGML_OP_TRANSPOSE || ggml_is_empty(node);
}

static bool is_product(const struct ggml_tensor *node) {
    return node->op == GGML_OP_MUL_MAT || node->op == GGML_OP_MUL_MAT_ID;
}

/* Those that name the op, or only permit a shortcut. Attention's sums are in f32 whatever is asked. */
static uint32_t advisory_params(const struct ggml_tensor *node) {
    if (is_product(node))
        return 1 << ACCUMULATOR_PRECISION | 1 << HINT | 1 << SOURCE_PRECISION;
    if (node->op == GGML_OP_FLASH_ATTN_EXT)
        return 1 << ATTENTION_PRECISION | 1 << MOST_VISIBLE_KEYS;
    return node->op == GGML_OP_UNARY || node->op == GGML_OP_GLU;
}

static const struct kernel *serving(const struct ggml_tensor *node) {
    const char *op = ggml_op_desc(node);
    const struct service *service = services;
    while (service->op && strcmp(service->op, op))
        service++;
    return service->kernel;
}

/* A newer ggml may give an op a further setting, which must not be passed over. Activations keep their 24 bits only
 * beside weights that have as many. */
static bool honours_every_param(const struct kernel *kernel, const struct ggml_tensor *node) {
    if (is_product(node) && node->op_params[SOURCE_PRECISION] == GGML_PREC_F32 && node->src[0]->type != GGML_TYPE_F32)
        return false;
    const uint32_t known = kernel->params | advisory_params(node);
    for (uint32_t i = 0; i < COUNT_OF(node->op_params); i++) {
        if (node->op_params[i] && (i >= HTP_OP_MAX_PARAMS || !(known >> i & 1)))
            return false;
    }
    return true;
}

const struct kernel *kernel_for(const struct ggml_tensor *node) {
    const struct kernel *kernel = serving(node);
    return kernel && honours_every_param(kernel, node) ? kernel : NULL;
}

/* HVX multiplies F32 weights in f32. HMX gives any activations 11 bits, and in fp16 it leaves quantised weights as they
 * are. */
void keep_precision(struct call *call, const struct ggml_tensor *node) {
    if (!is_product(node) || call->kernel->backend < 0)
        return;
    const int32_t source = node->op_params[SOURCE_PRECISION];
    const bool wants_more =
        node->op_params[ACCUMULATOR_PRECISION] == GGML_PREC_F32 || (source && source <= PRECISION_OF_F16);
    if (source == GGML_PREC_F32)
        call->params[call->kernel->backend] = ON_HVX;
    else if (wants_more)
        call->params[call->kernel->precision] = PLAIN_PRECISION;
}

/* A view must be of whole matrices, which follow each other. */
static bool describe_tiles(const struct ggml_tensor *t, struct htp_tensor *wire) {
    const struct ggml_tensor *root = root_of(t);
    const struct matrices m = matrices_of(root);
    if (!m.tiling || t->type != root->type || memcmp(t->ne, root->ne, 2 * sizeof *t->ne) || t->nb[0] != root->nb[0] ||
        (t->ne[1] > 1 && t->nb[1] != root->nb[1]) || room_for(&m) > INT32_MAX)
        return false;
    const size_t matrix = bytes_in_rows(&m), tiled = bytes_in_tiles(&m), batch = t->ne[3] > 1 ? t->nb[3] : 0;
    if (t->view_offs % matrix || (t->ne[2] > 1 && t->nb[2] != matrix) || batch % matrix)
        return false;
    wire->data = t->view_offs / matrix * tiled, wire->flags = HTP_TENSOR_WEIGHT | HTP_TENSOR_TILED;
    wire->nb[1] = (uint32_t)(tiled / (strips_of(&m) * STRIP_ROWS)), wire->nb[2] = (uint32_t)tiled;
    wire->nb[3] = (uint32_t)(batch ? batch / matrix * tiled : wire->ne[2] * tiled);
    wire->size = (wire->ne[3] - 1) * wire->nb[3] + wire->ne[2] * wire->nb[2];
    return true;
}

bool describe(const struct ggml_tensor *t, bool tiled, struct htp_tensor *wire) {
    *wire = (struct htp_tensor){.data = t->view_offs, .size = (uint32_t)ggml_nbytes(t), .type = wire_type(t)};
    for (int axis = 0; axis < HTP_OP_MAX_DIMS; axis++) {
        if (t->ne[axis] > INT32_MAX || t->nb[axis] > UINT32_MAX)
            return false;
        wire->ne[axis] = (uint32_t)t->ne[axis], wire->nb[axis] = (uint32_t)t->nb[axis];
    }
    return !tiled || describe_tiles(t, wire);
}

static const char *refusal_within(const struct call *call, const struct grant *grant, uint32_t *vtcm_bytes) {
    struct htp_tensor described[SLOTS];
    const struct htp_tensor *tensors[SLOTS] = {0};
    for (uint32_t i = 0; i < SLOTS; i++) {
        const struct ggml_tensor *t = call->tensors[i];
        if (!t)
            continue;
        if (wire_type(t) == TYPE_NUMBERS)
            return "no kernel knows one of its types";
        if (ggml_is_empty(t) && call->kernel->opcode != HTP_OP_CONCAT && call->kernel->opcode != HTP_OP_SET_ROWS)
            return "an input is empty";
        if (!describe(t, call->tiled >> i & 1, &described[i]))
            return call->tiled >> i & 1 ? "its quantised weights are not whole matrices" : "a tensor is too large";
        /* All that a check asks of an address is whether it is the result's. */
        described[i].data = i != FIRST_RESULT && root_of(t) != root_of(call->tensors[FIRST_RESULT]);
        tensors[i] = &described[i];
    }
    return kernel_refusal(call->kernel, call->params, tensors, grant, npu.count, vtcm_bytes);
}

static const char *refusal_of(const struct call *call) { return refusal_within(call, &npu.grant, &(uint32_t){0}); }

/* Siblings have the tiles of the first. */
uint32_t vtcm_used_by(const struct call *call, uint32_t bytes) {
    struct call first = *call;
    for (uint32_t i = 1; i < FIRST_RESULT; i++)
        first.tensors[i] = i + call->siblings < FIRST_RESULT ? call->tensors[i + call->siblings] : NULL;
    first.tiled &= call->siblings ? 1 : UINT16_MAX;
    struct grant grant = npu.grant;
    grant.vtcm_bytes = bytes;
    return refusal_within(&first, &grant, &bytes) ? UINT32_MAX : bytes;
}

const char *admit(struct call *call) {
    for (uint32_t i = 0; i < FIRST_RESULT; i++) {
        if (call->kernel->weights >> i & 1 && call->tensors[i] && ggml_is_quantized(call->tensors[i]->type))
            call->tiled |= (uint16_t)(1 << i);
    }
    return refusal_of(call);
}

void try_in_tiles(struct call *call, uint32_t slot) {
    const uint16_t before = call->tiled;
    call->tiled |= (uint16_t)(1 << slot);
    if (refusal_of(call))
        call->tiled = before;
}

/* Such a product's matrix is known, so a transform gives the same result sooner. */
static bool is_transform(const struct ggml_tensor *node, struct call *call) {
    if (node->op != GGML_OP_MUL_MAT || node->op_params[HINT] != IS_HADAMARD)
        return false;
    const struct kernel *const *kernel = kernels;
    while (*kernel && (*kernel)->opcode != HTP_OP_HADAMARD)
        kernel++;
    *call = (struct call){.kernel = *kernel, .tensors = {node->src[1], [FIRST_RESULT] = node}};
    return *kernel && !admit(call);
}

const char *call_for(const struct ggml_tensor *node, struct call *call) {
    if (is_transform(node, call))
        return NULL;
    *call = (struct call){.kernel = kernel_for(node), .tensors = {[FIRST_RESULT] = node}};
    if (!call->kernel)
        return serving(node) ? "it has a setting that the kernel cannot honour" : "no kernel serves it";
    for (uint32_t i = 0; i < GGML_MAX_SRC; i++) {
        if (node->src[i] && i >= FIRST_RESULT)
            return "it has too many sources";
        if (node->src[i])
            call->tensors[i] = node->src[i];
    }
    if (!node->src[0]) /* The kernel takes its shape from one. */
        call->tensors[0] = node;
    for (uint32_t i = 0; i < HTP_OP_MAX_PARAMS; i++)
        call->params[i] = call->kernel->params >> i & 1 ? node->op_params[i] : 0;
    keep_precision(call, node);
    return admit(call);
}
