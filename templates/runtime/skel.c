/* The FastRPC skeleton of htp_iface. A method's plain arguments arrive packed in one buffer, with
 * their natural alignment, and its results leave in another. */
#include "profile.h"
#include "session.h"

enum method { OPEN, CLOSE, START, STOP, MMAP, MUNMAP, PROFILER, ETM, HWINFO, N_METHODS };

union arguments {
    struct start_arguments start;
    struct { uint32_t fd; _Alignas(8) uint64_t bytes; } map;
    struct { uint32_t mode, events[HTP_PROF_PMU_NCNT]; } profiler;
    uint32_t word;
};

/* The counts of input buffers, output buffers, input handles and output handles. */
#define COUNTS(in, out, handles_in, handles_out) ((in) << 16 | (out) << 8 | (handles_in) << 4 | (handles_out))

static const struct {
    uint32_t counts, bytes;
} signatures[N_METHODS] = {
    [OPEN] = {COUNTS(2, 0, 0, 1), 4},     [CLOSE] = {COUNTS(0, 0, 1, 0), 0}, [START] = {COUNTS(1, 0, 0, 0), 44},
    [STOP] = {COUNTS(0, 0, 0, 0), 0},     [MMAP] = {COUNTS(1, 0, 0, 0), 16}, [MUNMAP] = {COUNTS(1, 0, 0, 0), 4},
    [PROFILER] = {COUNTS(1, 0, 0, 0), 36}, [ETM] = {COUNTS(1, 0, 0, 0), 4},
    [HWINFO] = {COUNTS(0, 1, 0, 0), sizeof(struct hardware)},
};

static int configure(struct session *session, enum method method, const union arguments *in) {
    uint64_t address;
    switch (method) {
    case MMAP: {
        struct htp_buf_desc buffer = {.size = in->map.bytes, .fd = in->map.fd};
        mappings_begin_batch(&session->mappings, &buffer, 1);
        return mappings_get(&session->mappings, &buffer, &address) == HTP_STATUS_OK ? AEE_SUCCESS : AEE_EFAILED;
    }
    case MUNMAP:
        mappings_drop(&session->mappings, in->word);
        return AEE_SUCCESS;
    case PROFILER:
        session->profiler_mode = in->profiler.mode;
        if (in->profiler.mode == HTP_PROF_PMU)
            profile_choose_events(in->profiler.events);
        return AEE_SUCCESS;
    default: {
        int (*set_etm)(void) = in->word ? __HAP_user_etm_enable : __HAP_user_etm_disable;
        if (set_etm)
            set_etm();
        return set_etm || !in->word ? AEE_SUCCESS : AEE_EUNSUPPORTED;
    }
    }
}

static int call(struct session *session, enum method method, union remote_arg *arguments) {
    union arguments in = {0};
    if (method == HWINFO) {
        struct hardware hardware = hardware_info();
        memcpy(arguments[0].buffer.data, &hardware, sizeof hardware);
        return AEE_SUCCESS;
    }
    if (method == STOP) {
        session_stop(session);
        return AEE_SUCCESS;
    }
    memcpy(&in, arguments[0].buffer.data, signatures[method].bytes);
    if (method == START)
        return session_start(session, &in.start);
    lock_take(&session->lock);
    int error = configure(session, method, &in);
    lock_give(&session->lock);
    return error;
}

/* A backend of another build would mean other ops by the same numbers, so its session ends here. */
static int identify(struct session *session, uint32_t scalars, union remote_arg *arguments) {
    uint64_t theirs;
    if (!session || (scalars & 0xFFFFFF) != COUNTS(1, 1, 0, 0) || arguments[0].buffer.bytes != sizeof theirs ||
        arguments[1].buffer.bytes != sizeof(struct grant))
        return AEE_EBADPARM;
    memcpy(&theirs, arguments[0].buffer.data, sizeof theirs);
    if (theirs && theirs != build_identity) {
        LOG_ERROR("this library and libggml-kernelgen.so are not from one build");
        session_stop(session);
        return AEE_EUNSUPPORTED;
    }
    const struct service *s = &session->service;
    const struct grant grant = {s->pool.size, s->vtcm.bytes, s->hmx.has_fp16, s->hmx.has_integers,
                                s->hmx.reloads_results};
    memcpy(arguments[1].buffer.data, &grant, sizeof grant);
    return AEE_SUCCESS;
}

__attribute__((visibility("default"))) int htp_iface_skel_handle_invoke(uint64_t handle, uint32_t scalars,
                                                                        union remote_arg *arguments) {
    uint32_t method = scalars >> 24 & 31;
    if (method == IDENTIFY)
        return identify((struct session *)(uintptr_t)handle, scalars, arguments);
    if (method >= N_METHODS) {
        LOG_ERROR("htp_iface has no method %u." OTHER_HOST, (unsigned)method);
        return AEE_EUNSUPPORTED;
    }
    const uint32_t bytes = signatures[method].bytes;
    if ((scalars & 0xFFFFFF) != signatures[method].counts ||
        (bytes && (arguments[0].buffer.bytes < bytes || arguments[0].buffer.bytes > round_up(bytes, 8)))) {
        LOG_ERROR("method %u was called with the wrong arguments." OTHER_HOST, (unsigned)method);
        return AEE_EBADPARM;
    }
    if (method == OPEN) {
        arguments[2].handle = (uintptr_t)session_open();
        return arguments[2].handle ? AEE_SUCCESS : AEE_ENOMEMORY;
    }
    struct session *session = (struct session *)(uintptr_t)(method == CLOSE ? arguments[0].handle : handle);
    if (!session)
        return AEE_EBADPARM;
    if (method != CLOSE)
        return call(session, method, arguments);
    session_close(session);
    return AEE_SUCCESS;
}
