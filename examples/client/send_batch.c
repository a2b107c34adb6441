/* Sends the op leaky_gate to the NPU in a batch, and checks the result. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "dspqueue.h"
#include "htp_iface.h"
#include "opcodes.h"
#include "rpcmem.h"

#define CHECK(call) ((call) ? (fprintf(stderr, "%s failed\n", #call), exit(1)) : (void)0)

enum { N = 1024, A = 0, B, OUT, N_TENSORS };

/* What a request points to: its buffers, tensors and ops, and then room for a record of each op. */
struct block {
    struct htp_buf_desc buffer;
    struct htp_tensor tensors[N_TENSORS];
    struct htp_op_desc op;
    struct htp_prof_desc record;
};

static void *shared_memory(size_t bytes, enum fastrpc_map_flags flags) {
    void *memory = rpcmem_alloc2(RPCMEM_HEAP_ID_SYSTEM, RPCMEM_DEFAULT_FLAGS, bytes);
    CHECK(!memory || fastrpc_mmap(CDSP_DOMAIN_ID, rpcmem_to_fd(memory), memory, 0, bytes, flags));
    return memset(memory, 0, bytes);
}

static void describe(struct block *block, float (*data)[N], float slope) {
    const uint32_t bytes = sizeof *data;
    block->buffer = (struct htp_buf_desc){.fd = (uint32_t)rpcmem_to_fd(data), .size = N_TENSORS * bytes};
    for (uint32_t i = 0; i < N_TENSORS; i++)
        block->tensors[i] = (struct htp_tensor){
            .data = i * bytes, .size = bytes, .type = HTP_TYPE_F32, .ne = {N, 1, 1, 1}, .nb = {4, bytes, bytes, bytes}};
    memset(block->op.src, 0xFF, sizeof block->op.src); /* All ones mark a tensor as absent. */
    memset(block->op.dst, 0xFF, sizeof block->op.dst);
    block->op.opcode = KERNELGEN_OP_leaky_gate;
    block->op.src[0] = A, block->op.src[1] = B, block->op.dst[0] = OUT;
    memcpy(&block->op.params[0], &slope, sizeof slope); /* Scalars come in the spec's order. */
}

static uint32_t submit(dspqueue_t queue, struct block *block) {
    const struct htp_opbatch_req request = {.seq = 1, .n_bufs = 1, .n_tensors = N_TENSORS, .n_ops = 1};
    struct dspqueue_buffer buffer = {
        .fd = (uint32_t)rpcmem_to_fd(block), .ptr = block, .size = sizeof *block,
        .flags = DSPQUEUE_BUFFER_FLAG_FLUSH_SENDER | DSPQUEUE_BUFFER_FLAG_INVALIDATE_RECIPIENT};
    struct htp_opbatch_rsp response;
    uint32_t flags, n_buffers, bytes;
    CHECK(dspqueue_write(queue, 0, 1, &buffer, sizeof request, (const uint8_t *)&request, DSPQUEUE_TIMEOUT_NONE));
    CHECK(dspqueue_read(queue, &flags, 1, &n_buffers, &buffer, sizeof response, &bytes, (uint8_t *)&response,
                        DSPQUEUE_TIMEOUT_NONE));
    return response.status;
}

int main(void) {
    remote_handle64 handle;
    dspqueue_t queue;
    uint64_t queue_id;
    CHECK(htp_iface_open("file:///libggml-htp-v79.so?htp_iface_skel_handle_invoke&_modver=1.0&_dom=cdsp", &handle));
    CHECK(dspqueue_create(CDSP_DOMAIN_ID, 0, 4096, 4096, NULL, NULL, NULL, &queue) ||
          dspqueue_export(queue, &queue_id));
    CHECK(htp_iface_start(handle, 0, queue_id, 0, 1, 0, 0, HTP_POWER_MODE_BURST));

    float (*data)[N] = shared_memory(N_TENSORS * sizeof *data, FASTRPC_MAP_FD_DELAYED), slope = 0.25f, worst = 0;
    struct block *block = shared_memory(sizeof *block, FASTRPC_MAP_FD);
    for (int i = 0; i < N; i++)
        data[A][i] = sinf((float)i), data[B][i] = 3 * cosf((float)i);
    describe(block, data, slope);
    CHECK(submit(queue, block) != HTP_STATUS_OK);

    for (int i = 0; i < N; i++) {
        float error = fabsf(data[OUT][i] - fmaxf(data[A][i], slope * data[A][i]) / (1 + expf(-data[B][i])));
        worst = error <= worst ? worst : error;
    }
    printf("leaky_gate: the greatest error is %g\n", worst);
    CHECK(htp_iface_stop(handle) || dspqueue_close(queue) || htp_iface_close(handle));
    return worst < 1e-6f ? 0 : 1;
}
