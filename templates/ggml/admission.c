/* Gives the kernels' checks what the device would. */
#include <stdarg.h>
#include <stdio.h>
#include <strings.h>

#include "checks.h"
#include "kernels.h"
#include "npu.h"
#include "tensor.h"

static _Thread_local char refusal[256];

void HAP_debug_v2(int level, const char *file, int line, const char *format, ...) {
    (void)level, (void)file, (void)line;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(refusal, sizeof refusal, format, arguments);
    va_end(arguments);
}

/* The device has made its probe already, and the tiles are the backend's own. */
void hmx_probe(struct hmx_queue *queue, uint8_t *vtcm, uint32_t bytes) { (void)queue, (void)vtcm, (void)bytes; }
bool hmx_queue_lock(struct hmx_queue *queue) { return queue->locked; }
status check_tiles(const char *op, const char *name, const struct tensor *t) {
    return (void)op, (void)name, (void)t, HTP_STATUS_OK;
}

uint32_t type_number(const char *name, size_t block_elements, size_t block_bytes) {
    uint32_t type = 0;
    while (type < TYPE_NUMBERS &&
           (strcasecmp(name, type_names[type]) || tables.types[type].block_bytes != block_bytes ||
            (size_t)1 << tables.types[type].block_bits != block_elements))
        type++;
    return type;
}

const char *kernel_refusal(const struct kernel *kernel, const int32_t *params,
                           const struct htp_tensor *const tensors[SLOTS], const struct grant *grant, uint32_t n_npus,
                           uint32_t *vtcm_bytes) {
    static const int32_t none[HTP_OP_MAX_KERN_PARAMS];
    struct pool pool;
    struct hmx_queue hmx;
    struct tensor located[SLOTS];
    pool.size = grant->workers;
    hmx.is_probed = true, hmx.locked = grant->has_fp16_hmx || grant->has_integer_hmx;
    hmx.keeps_to_fp16 = npu.keeps_to_fp16;
    hmx.has_fp16 = grant->has_fp16_hmx, hmx.has_integers = grant->has_integer_hmx;
    hmx.reloads_results = grant->hmx_reloads;
    struct op op = {.opcode = kernel->opcode,
                    .params = params,
                    .kernel_params = none,
                    .pool = &pool,
                    .vtcm_bytes = grant->vtcm_bytes,
                    .hmx = &hmx,
                    .group = {0, n_npus}};
    for (uint32_t i = 0; i < SLOTS; i++) {
        if (!tensors[i])
            continue;
        if (tensor_locate(&located[i], tensors[i], &(struct region){.bytes = INT32_MAX}, i >= FIRST_RESULT) !=
            HTP_STATUS_OK)
            return refusal;
        *(i < FIRST_RESULT ? &op.src[i] : &op.dst[i - FIRST_RESULT]) = &located[i];
    }
    return kernel->admit(&op, vtcm_bytes) == HTP_STATUS_OK ? NULL : refusal;
}
