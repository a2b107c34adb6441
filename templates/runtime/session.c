#include "session.h"

#include "power.h"
#include "queue.h"

struct hardware hardware_info(void) {
    unsigned n_threads = 1;
    qurt_sysenv_get_max_hw_threads(&n_threads);
    return (struct hardware){
        .n_threads = min_u32(n_threads, HTP_OP_MAX_NTHREADS),
        .n_hvx = min_u32((uint32_t)qurt_hvx_get_units() >> 8 & 0xFF, HTP_OP_MAX_NHVX),
        .n_hmx = 1,
        .vtcm_bytes = vtcm_total(),
    };
}

struct session *session_open(void) {
    const uintptr_t alignment = _Alignof(struct session);
    uint8_t *allocation = malloc(sizeof(struct session) + alignment);
    if (!allocation)
        return NULL;
    struct session *session = memset(allocation + -(uintptr_t)allocation % alignment, 0, sizeof *session);
    session->allocation = allocation;
    session->mappings.budget = HTP_OP_MAX_VMEM_DEFAULT;
    return session;
}

void session_close(struct session *session) {
    session_stop(session);
    mappings_drop_all(&session->mappings);
    free(session->allocation);
}

static int bring_up(struct session *session, const struct start_arguments *wanted) {
    struct service *service = &session->service;
    struct hardware hardware = hardware_info();
    const uint32_t most = min_u32(hardware.n_hvx, hardware.n_threads - 1); /* One thread drives HMX. */
    const uint32_t n_workers = max_u32(1, min_u32(wanted->n_hvx ? wanted->n_hvx : most, most));
    service->with_hmx = wanted->n_hmx > 0;
    service->hmx.keeps_to_fp16 = wanted->n_hmx == HMX_IN_FP16;
    service->prefetcher.has_room = n_workers + 2 <= hardware.n_threads;
    service->powered = true;
    int error = power_up(session, wanted->power_mode, service->with_hmx);
    if (!error)
        error = vtcm_reserve(&service->vtcm, wanted->vtcm_bytes, service->with_hmx);
    if (error)
        return error;
    if (service->with_hmx && !hmx_queue_start(&service->hmx, service->vtcm.resource))
        return AEE_ENOMEMORY;
    if (!pool_start(&service->pool, n_workers, &service->hmx))
        return AEE_ENOMEMORY;
    return queue_start(session, wanted->queue_id);
}

int session_start(struct session *session, const struct start_arguments *wanted) {
    if (session->service.started) {
        LOG_ERROR("start: the session was started and never stopped");
        return AEE_EITEMBUSY;
    }
    session->service.started = true;
    session->mappings.budget = wanted->max_vmem ? wanted->max_vmem : HTP_OP_MAX_VMEM_DEFAULT;
    int error = bring_up(session, wanted);
    if (error)
        session_stop(session);
    return error;
}

void session_stop(struct session *session) {
    struct service *service = &session->service;
    queue_stop(session);
    pool_stop(&service->pool);
    prefetch_end(&service->prefetcher);
    hmx_queue_stop(&service->hmx);
    vtcm_cancel(&service->vtcm);
    if (service->powered)
        power_down(session, service->with_hmx);
    memset(service, 0, sizeof *service);
}
