#include "npu.h"

#include <stdio.h>

#include "fastrpc.h"
#include "support.h"

enum { MAX_NPUS = 4, QUEUE_DEPTH = 2, BLOCK_BYTES = 512 * 1024, PAGE_BYTES = 4096 };
enum { START = 2, STOP, MUNMAP = 5, PROFILER }; /* Methods of htp_iface. */

_Static_assert(HTP_OP_MAX_BUFS * sizeof(struct htp_buf_desc) + (BATCH_TENSORS + 1) * sizeof(struct htp_tensor) +
                       (BATCH_OPS + 1) * (sizeof(struct htp_op_desc) + sizeof(struct htp_prof_desc)) <=
                   BLOCK_BYTES,
               "a batch fits its block");

static struct session {
    struct rpc_session rpc;
    struct shared_memory blocks;
} sessions[MAX_NPUS];

static struct shared_memory fences;
static uint64_t sent, answered;
static bool has_failed, is_lost;

struct npu npu = {.lock = PTHREAD_MUTEX_INITIALIZER};

static bool allocate(struct shared_memory *memory, size_t bytes) {
    bytes += PAGE_BYTES - bytes % PAGE_BYTES;
    uint8_t *base = rpc_allocate(bytes);
    if (!base)
        return report("cannot allocate %zu MiB of shared memory", bytes >> 20);
    *memory = (struct shared_memory){base, bytes, fastrpc.rpcmem_to_fd(base)};
    return true;
}

bool npu_allocate(struct shared_memory *memory, size_t bytes) {
    if (!allocate(memory, bytes))
        return false;
    for (uint32_t i = 0; i < npu.count && !is_lost; i++) {
        const int error =
            fastrpc.fastrpc_mmap(sessions[i].rpc.domain, memory->fd, memory->base, 0, memory->bytes, MAP_WHEN_ASKED);
        if (error) {
            npu_free(memory);
            return report("cannot share %zu MiB with the NPU: error 0x%x", bytes >> 20, error);
        }
    }
    return true;
}

void npu_free(struct shared_memory *memory) {
    uint32_t fd = (uint32_t)memory->fd;
    for (uint32_t i = 0; i < npu.count; i++) {
        rpc_invoke(&sessions[i].rpc, MUNMAP, &fd, sizeof fd, NULL, 0);
        fastrpc.fastrpc_munmap(sessions[i].rpc.domain, memory->fd, memory->base, memory->bytes);
    }
    fastrpc.rpcmem_free(memory->base);
}

static bool start(struct session *s, const char *library, struct grant *grant) {
    const char *cause = rpc_open(&s->rpc, (uint32_t)(s - sessions), library);
    if (cause)
        return report("%s", cause);
    struct start_arguments wanted = {.queue_id = s->rpc.queue_id,
                                     .n_hmx = npu.keeps_to_fp16 ? HMX_IN_FP16 : 1,
                                     .max_vmem = npu.address_space,
                                     .power_mode = HTP_POWER_MODE_BURST};
    int error;
    if ((error = rpc_invoke(&s->rpc, START, &wanted, sizeof wanted, NULL, 0)))
        return report("%s does not start: error 0x%x", library, error);
    uint64_t own = build_identity;
    if (rpc_invoke(&s->rpc, IDENTIFY, &own, sizeof own, grant, sizeof *grant))
        return report("%s and libggml-kernelgen.so are not from one build. Install both from the same.",
                      library);
    uint32_t profiler[1 + HTP_PROF_PMU_NCNT] = {HTP_PROF_BASIC};
    if (npu.profiles && (error = rpc_invoke(&s->rpc, PROFILER, profiler, sizeof profiler, NULL, 0)))
        return report("the profiler does not start: error 0x%x", error);
    if (!allocate(&s->blocks, QUEUE_DEPTH * BLOCK_BYTES))
        return false;
    error = fastrpc.fastrpc_mmap(s->rpc.domain, s->blocks.fd, s->blocks.base, 0, s->blocks.bytes, MAP_AT_ONCE);
    return !error || report("cannot share the queue's memory: error 0x%x", error);
}

static void close_session(struct session *s) {
    if (s->rpc.is_open)
        rpc_invoke(&s->rpc, STOP, NULL, 0, NULL, 0);
    rpc_close(&s->rpc);
    if (s->blocks.base)
        fastrpc.rpcmem_free(s->blocks.base);
}

static uint32_t least(uint32_t a, uint32_t b) { return a < b ? a : b; }

bool npu_open(void) {
    const char *missing = rpc_find_chip(&npu.architecture);
    if (missing)
        return explain("there is no NPU: %s", missing);
    npu.count = (uint32_t)setting("KERNELGEN_NPUS", 1, 1, MAX_NPUS);
    npu.address_space = setting("KERNELGEN_ADDRESS_MIB", HTP_OP_MAX_VMEM_DEFAULT >> 20, 16, 4000) << 20;
    npu.profiles = setting("KERNELGEN_PROFILE", 0, 0, 1);
    npu.fuses = setting("KERNELGEN_FUSE", 1, 0, 1);
    npu.keeps_to_fp16 = !setting("KERNELGEN_INTEGER_HMX", 1, 0, 1);
    npu.grant = (struct grant){UINT32_MAX, UINT32_MAX, true, true, true};
    char library[32];
    snprintf(library, sizeof library, "libkernelgen-v%u.so", npu.architecture);
    bool is_ready = true;
    for (uint32_t i = 0; i < npu.count && is_ready; i++) {
        struct grant own = {0};
        is_ready = start(&sessions[i], library, &own);
        npu.grant =
            (struct grant){least(npu.grant.workers, own.workers), least(npu.grant.vtcm_bytes, own.vtcm_bytes),
                           npu.grant.has_fp16_hmx & own.has_fp16_hmx, npu.grant.has_integer_hmx & own.has_integer_hmx,
                           npu.grant.hmx_reloads & own.hmx_reloads};
    }
    if (is_ready && npu_allocate(&fences, MAX_NPUS * HTP_FENCE_SLOT_SIZE)) {
        memset(fences.base, 0, fences.bytes);
        return true;
    }
    for (uint32_t i = 0; i < npu.count; i++)
        close_session(&sessions[i]);
    return false;
}

static void lose(int error) {
    is_lost = true;
    report("the NPU no longer answers: error 0x%x", error);
}

static void await_answer(void) {
    answered++;
    for (uint32_t i = 0; i < npu.count && !is_lost; i++) {
        struct htp_opbatch_rsp response = {0};
        uint32_t bytes;
        const int error = rpc_receive(&sessions[i].rpc, &response, sizeof response, &bytes);
        if (error || response.seq != answered)
            lose(error);
        else if (response.status != HTP_STATUS_OK)
            has_failed = !report("a batch failed with status %u. The DSP's log has the cause.", response.status);
    }
}

static uint8_t *put(uint8_t *at, const void *data, size_t bytes) { return (uint8_t *)memcpy(at, data, bytes) + bytes; }

/* In a group, the first op tells each NPU its place. */
static size_t write_block(uint8_t *block, const struct batch *batch, uint32_t index) {
    const uint32_t grouped = npu.count > 1, all = npu.count * HTP_FENCE_SLOT_SIZE;
    const struct htp_buf_desc buffer = {.size = fences.bytes, .fd = (uint32_t)fences.fd};
    const struct htp_tensor slots = {.size = all,
                                     .flags = HTP_TENSOR_FENCE,
                                     .type = HTP_TYPE_I32,
                                     .bi = (uint16_t)batch->n_buffers,
                                     .ne = {HTP_FENCE_SLOT_SIZE / 4, npu.count, 1, 1},
                                     .nb = {4, HTP_FENCE_SLOT_SIZE, all, all}};
    struct htp_op_desc join = {.opcode = HTP_OP_MDEV_GROUP, .params = {(int32_t)index}};
    memset(join.src, 0xFF, sizeof join.src), memset(join.dst, 0xFF, sizeof join.dst);
    join.src[0] = (uint16_t)batch->n_tensors;
    uint8_t *at = put(put(block, batch->buffers, batch->n_buffers * sizeof buffer), &buffer, grouped * sizeof buffer);
    at = put(put(at, batch->tensors, batch->n_tensors * sizeof slots), &slots, grouped * sizeof slots);
    at = put(put(at, &join, grouped * sizeof join), batch->ops, batch->n_ops * sizeof join);
    return (size_t)(at - block) + (batch->n_ops + grouped) * sizeof(struct htp_prof_desc);
}

bool npu_submit(const struct batch *batch) {
    if (sent - answered == QUEUE_DEPTH)
        await_answer();
    if (has_failed || is_lost)
        return false;
    const uint32_t grouped = npu.count > 1, offset = ++sent % QUEUE_DEPTH * BLOCK_BYTES;
    const struct htp_opbatch_req request = {sent, batch->n_buffers + grouped, batch->n_tensors + grouped,
                                            batch->n_ops + grouped, 0};
    for (uint32_t i = 0; i < npu.count && !is_lost; i++) {
        const struct shared_memory *blocks = &sessions[i].blocks;
        const uint32_t bytes = (uint32_t)write_block(blocks->base + offset, batch, i);
        const int error = rpc_send(&sessions[i].rpc, blocks->fd, blocks->base, offset, bytes, &request, sizeof request);
        if (error)
            lose(error);
    }
    return !is_lost;
}

uint32_t npu_cycles(const struct batch *batch, uint32_t op) {
    const uint32_t grouped = npu.count > 1;
    const uint8_t *block = sessions[0].blocks.base + sent % QUEUE_DEPTH * BLOCK_BYTES;
    const uint8_t *records = block + (batch->n_buffers + grouped) * sizeof *batch->buffers +
                             (batch->n_tensors + grouped) * sizeof *batch->tensors +
                             (batch->n_ops + grouped) * sizeof *batch->ops;
    const struct htp_prof_desc *record = (const struct htp_prof_desc *)records + grouped + op;
    return record->cycles_stop - record->cycles_start;
}

bool npu_finish(void) {
    while (answered < sent)
        await_answer();
    const bool succeeded = !has_failed && !is_lost;
    has_failed = false;
    return succeeded;
}
