#include "fastrpc.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

enum { QUEUE_BYTES = 4096, PATIENCE_US = 1000 * 1000 };

struct fastrpc fastrpc;

static char cause[256];
#define BECAUSE(...) (snprintf(cause, sizeof cause, __VA_ARGS__), cause)

static const char *load_driver(void) {
    void *driver = dlopen("libcdsprpc.so", RTLD_NOW | RTLD_LOCAL);
    if (!driver)
        return dlerror();
#define LOOK_UP(result, name, ...)                                                                                     \
    if (!(fastrpc.name = (result (*)(__VA_ARGS__))dlsym(driver, #name)))                                               \
        return "libcdsprpc.so has no " #name;
    FASTRPC_FUNCTIONS(LOOK_UP)
    return NULL;
}

const char *rpc_find_chip(uint32_t *architecture) {
    struct rpc_capability chip = {CDSP_DOMAIN, ATTRIBUTE_ARCHITECTURE, 0};
    const char *missing = load_driver();
    if (missing || fastrpc.remote_handle_control(GET_DSP_INFO, &chip, sizeof chip))
        return missing ? missing : "the driver knows of none";
    *architecture = (chip.value >> 4 & 15) * 10 + (chip.value & 15);
    return NULL;
}

/* A session of its own keeps the library apart from llama.cpp's. A driver that has only one gives that. */
static const char *load_library(struct rpc_session *s, uint32_t index, const char *library) {
    char domain[16], module[128], uri[256];
    snprintf(domain, sizeof domain, index ? "cdsp%u" : "cdsp", index);
    snprintf(module, sizeof module, "file:///%s?htp_iface_skel_handle_invoke&_modver=1.0", library);
    struct rpc_reservation own = {domain, (uint32_t)strlen(domain), "kernelgen", sizeof "kernelgen" - 1, 0, 0};
    if (fastrpc.remote_session_control(RESERVE_SESSION, &own, sizeof own)) {
        if (index)
            return BECAUSE("there is no NPU %s", domain);
        own.domain = CDSP_DOMAIN, own.session = 0;
    }
    struct rpc_uri found = {domain,    own.domain_name_length, own.session, module, (uint32_t)strlen(module), uri,
                            sizeof uri};
    if (fastrpc.remote_session_control(GET_URI, &found, sizeof found))
        snprintf(uri, sizeof uri, "%s&_dom=%s&_session=%u", module, domain, own.session);
    s->domain = (int)own.domain;
    int error = fastrpc.remote_session_control(ALLOW_UNSIGNED, (int[]){s->domain, true}, 2 * sizeof(int));
    if (error || (error = fastrpc.remote_handle64_open(uri, &s->handle)))
        return BECAUSE("%s cannot load %s: error 0x%x. Is it in ADSP_LIBRARY_PATH?", domain, library, error);
    fastrpc.remote_handle64_control(s->handle, CONTROL_LATENCY, (uint32_t[]){true, 0}, 2 * sizeof(uint32_t));
    s->is_open = true;
    return NULL;
}

const char *rpc_open(struct rpc_session *s, uint32_t npu, const char *library) {
    const char *failure = load_library(s, npu, library);
    if (failure)
        return failure;
    int error = fastrpc.dspqueue_create(s->domain, 0, QUEUE_BYTES, QUEUE_BYTES, NULL, NULL, NULL, &s->queue);
    if (error || (error = fastrpc.dspqueue_export(s->queue, &s->queue_id)))
        return BECAUSE("cannot make a queue: error 0x%x", error);
    return NULL;
}

void rpc_close(struct rpc_session *s) {
    if (s->queue)
        fastrpc.dspqueue_close(s->queue);
    if (s->is_open)
        fastrpc.remote_handle64_close(s->handle);
}

void *rpc_allocate(size_t bytes) {
    return bytes <= INT_MAX ? fastrpc.rpcmem_alloc(SYSTEM_HEAP, CACHED_MEMORY, (int)bytes) : NULL;
}

int rpc_invoke(const struct rpc_session *s, uint32_t method, void *in, size_t in_bytes, void *out, size_t out_bytes) {
    struct rpc_argument arguments[] = {{in, in_bytes}, {out, out_bytes}};
    return fastrpc.remote_handle64_invoke(s->handle, method << 24 | !!in_bytes << 16 | !!out_bytes << 8,
                                          arguments + !in_bytes);
}

int rpc_send(const struct rpc_session *s, int fd, uint8_t *memory, uint32_t offset, uint32_t shared_bytes,
             const void *message, uint32_t bytes) {
    struct rpc_packet_buffer shared = {(uint32_t)fd, shared_bytes, offset, FLUSH_SENDER | INVALIDATE_RECIPIENT,
                                       memory + offset};
    return fastrpc.dspqueue_write(s->queue, 0, 1, &shared, bytes, message, PATIENCE_US);
}

int rpc_receive(const struct rpc_session *s, void *message, uint32_t max_bytes, uint32_t *bytes) {
    struct rpc_packet_buffer shared;
    uint32_t flags, n_buffers;
    int error;
    do
        error = fastrpc.dspqueue_read(s->queue, &flags, 1, &n_buffers, &shared, max_bytes, bytes, message, PATIENCE_US);
    while (error == HAS_EXPIRED);
    return error;
}
