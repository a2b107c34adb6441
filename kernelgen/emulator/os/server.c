/* The device process: reads its options, and serves the host's calls until the host has gone. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "chip.h"
#include "os.h"
#include "space.h"

enum { MAX_ARGUMENTS = 8 };

int call_socket, queue_socket;

static uint8_t payload[LINK_MAX_BYTES], results[LINK_MAX_BYTES];
static atomic_uint disturbances[N_DISTURBANCES];

void disturb(enum disturbance kind, unsigned times) { atomic_store(&disturbances[kind], times); }

bool disturbed(enum disturbance kind) {
    unsigned left = atomic_load(&disturbances[kind]);
    while (left && !atomic_compare_exchange_weak(&disturbances[kind], &left, left - 1))
        continue;
    return left;
}

static struct link_header invoke(struct link_header call) {
    unsigned n_in = call.number >> 16 & 0xFF, n_buffers = n_in + (call.number >> 8 & 0xFF);
    union remote_arg arguments[MAX_ARGUMENTS + 1] = {0};
    struct link_header answer = {.number = (uint32_t)AEE_EBADPARM};
    size_t used[2] = {n_buffers * sizeof(uint32_t), 0};
    if (n_buffers > MAX_ARGUMENTS || used[0] > call.bytes)
        return answer;
    for (unsigned i = 0; i < n_buffers; i++) {
        uint32_t bytes;
        bool out = i >= n_in;
        memcpy(&bytes, payload + i * sizeof bytes, sizeof bytes);
        if (used[out] + bytes > (out ? sizeof results : call.bytes))
            return answer;
        arguments[i].buffer.data = (out ? results : payload) + used[out];
        arguments[i].buffer.bytes = bytes;
        used[out] += bytes;
    }
    arguments[n_buffers].handle = call.value;
    answer.number = (uint32_t)backend_invoke(call.value, call.number, arguments);
    answer.value = arguments[n_buffers].handle;
    answer.bytes = (uint32_t)used[1];
    return answer;
}

void write_counts(FILE *json) {
    fprintf(json, "\"hmx_tiles\": %llu, \"dma_bytes\": %llu, \"ddr_bytes\": %llu, \"vtcm_peak\": %llu",
            atomic_exchange(&counters.hmx_tiles, 0), atomic_exchange(&counters.dma_bytes, 0),
            atomic_exchange(&counters.ddr_bytes, 0), atomic_exchange(&counters.vtcm_peak, 0));
    fprintf(json, ", \"regions\": %u, \"mappings_made\": %u, \"vtcm_acquisitions\": %u, \"vtcm_held\": %d",
            space_regions(), files_mappings_made(), vtcm_acquisitions(), vtcm_is_held());
    backend_write_counts(json);
}

static uint32_t answer_counts(void) {
    FILE *json = fmemopen(results, sizeof results, "w");
    fputc('{', json);
    write_counts(json);
    fputc('}', json);
    long bytes = ftell(json);
    fclose(json);
    return (uint32_t)bytes;
}

static bool serve_call(void) {
    struct link_header call, answer = {0};
    int fd = -1;
    backend_await_call();
    if (!link_receive(call_socket, &call, payload, &fd))
        return false;
    if (call.kind == LINK_INVOKE)
        answer = invoke(call);
    else if (call.kind == LINK_MAP)
        files_add(call.number, fd, call.value);
    else if (call.kind == LINK_UNMAP)
        files_remove(call.number);
    else if (call.kind == LINK_COUNTS)
        answer.bytes = answer_counts();
    else if (call.kind == LINK_DISTURB && call.number < N_DISTURBANCES)
        disturb(call.number, (unsigned)call.value);
    else
        fault("the host sent a call of the unknown kind %u", call.kind);
    answer.kind = LINK_ANSWER;
    return link_send(call_socket, answer, results, -1);
}

int main(int argc, char **argv) {
    if (argc != 11)
        fault("usage: %s CALL_FD QUEUE_FD LIBRARY ARCH THREADS HVX_UNITS VTCM_BYTES STRICT QUIRKS TIMING", argv[0]);
    call_socket = atoi(argv[1]);
    queue_socket = atoi(argv[2]);
    chip = (struct chip){
        .arch = (unsigned)atoi(argv[4]),
        .threads = (unsigned)atoi(argv[5]),
        .hvx_units = (unsigned)atoi(argv[6]),
        .vtcm_bytes = (uint32_t)atoi(argv[7]),
        .strict = atoi(argv[8]),
        .quirks = (unsigned)atoi(argv[9]),
    };
    space_init();
    batch_log_init();
    backend_load(argv[3], argv[10]);
    while (serve_call())
        continue;
    _exit(0);
}
