/* The resource manager and the power manager, for one client. */
#include <string.h>

#include "chip.h"
#include "hmx_unit.h"
#include "os.h"
#include "shadow.h"
#include "space.h"

enum { RESOURCE = 1, CALLER_PRIORITY = 192 };

struct request {
    unsigned bytes;
    bool hmx, cached;
    compute_release_callback *callback;
    void *state;
};
_Static_assert(sizeof(struct request) <= sizeof(struct compute_attributes), "it is kept in one");

static struct request granted;
static atomic_bool reserved, held, hmx_locked;
static atomic_uint acquisitions;

/* A simulated library's attributes need not be aligned as the host's would be. */
#define UPDATE(attributes, ...)                                                                \
    struct request r;                                                                          \
    memcpy(&r, attributes, sizeof r);                                                          \
    __VA_ARGS__;                                                                               \
    memcpy(attributes, &r, sizeof r);                                                          \
    return AEE_SUCCESS

int compute_resource_attr_init(struct compute_attributes *a) { UPDATE(a, r = (struct request){0}); }
int compute_resource_attr_set_serialize(struct compute_attributes *a, unsigned char on) { UPDATE(a, (void)on); }
int compute_resource_attr_set_cache_mode(struct compute_attributes *a, unsigned char on) { UPDATE(a, r.cached = on); }
int compute_resource_attr_set_hmx_param(struct compute_attributes *a, unsigned char on) { UPDATE(a, r.hmx = on); }

int compute_resource_attr_set_vtcm_param_v2(struct compute_attributes *a, unsigned bytes, unsigned page,
                                            unsigned least) {
    UPDATE(a, r.bytes = bytes, (void)page, (void)least);
}

int compute_resource_attr_set_release_callback(struct compute_attributes *a, compute_release_callback *f, void *state) {
    UPDATE(a, r.callback = f, r.state = state);
}

int compute_resource_attr_get_vtcm_ptr_v2(struct compute_attributes *a, void **base, unsigned *bytes) {
    UPDATE(a, *base = space_pointer(VTCM_ADDRESS), *bytes = r.bytes);
}

int compute_resource_query_VTCM(unsigned application, unsigned *total, struct vtcm_pages *total_pages,
                                unsigned *available, struct vtcm_pages *available_pages) {
    (void)application, (void)total_pages, (void)available_pages;
    if (total)
        *total = chip.vtcm_bytes;
    if (available)
        *available = chip.vtcm_bytes;
    return AEE_SUCCESS;
}

static void hold(bool now) {
    if (!now && hmx_locked && chip.strict)
        fault("VTCM was given up while HMX was still locked");
    held = now;
    acquisitions += now;
    shadow_set_held(now);
}

unsigned compute_resource_acquire(struct compute_attributes *attributes, unsigned timeout_us) {
    struct request wanted;
    (void)timeout_us;
    memcpy(&wanted, attributes, sizeof wanted);
    if (reserved || wanted.bytes > chip.vtcm_bytes || disturbed(FAIL_VTCM))
        return 0;
    granted = wanted;
    reserved = true;
    if (!granted.cached)
        hold(true);
    return RESOURCE;
}

int compute_resource_release(unsigned resource) {
    if (resource != RESOURCE || !atomic_exchange(&reserved, false))
        return AEE_EBADPARM;
    hold(false);
    return AEE_SUCCESS;
}

int compute_resource_acquire_cached(unsigned resource, unsigned timeout_us) {
    (void)timeout_us;
    if (resource != RESOURCE || !reserved || disturbed(FAIL_VTCM))
        return AEE_EFAILED;
    hold(true);
    return AEE_SUCCESS;
}

/* A holder is asked for VTCM only by a client of a higher priority, which is a lower number. */
int compute_resource_update_priority(unsigned resource, unsigned short priority) {
    if (resource != RESOURCE || !held)
        return AEE_EBADPARM;
    if (granted.callback && priority >= CALLER_PRIORITY && disturbed(WANT_VTCM))
        backend_ask_for_vtcm(granted.callback, resource, granted.state);
    return AEE_SUCCESS;
}

int compute_resource_release_cached(unsigned resource) {
    if (resource != RESOURCE || !held)
        return AEE_EBADPARM;
    hold(false);
    return AEE_SUCCESS;
}

int compute_resource_hmx_lock(unsigned resource) {
    if (resource != RESOURCE || !granted.hmx || !held || disturbed(FAIL_HMX_LOCK) || !hmx_unit_lock(backend_thread()))
        return AEE_EFAILED;
    hmx_locked = true;
    return AEE_SUCCESS;
}

int compute_resource_hmx_unlock(unsigned resource) {
    if (resource != RESOURCE || !hmx_unit_unlock(backend_thread()))
        return AEE_EFAILED;
    hmx_locked = false;
    return AEE_SUCCESS;
}

unsigned vtcm_acquisitions(void) { return acquisitions; }
bool vtcm_is_held(void) { return held; }

int HAP_power_set(void *client, struct hap_power_request *request) {
    (void)client;
    if (disturbed(FAIL_POWER))
        return AEE_EFAILED;
    if (request->type == HAP_POWER_HMX)
        hmx_unit_power(request->power_up);
    else if (request->type == HAP_POWER_HMX_V2 && chip.arch < 75)
        return AEE_EUNSUPPORTED;
    else if (request->type == HAP_POWER_HMX_V2 && request->hmx.set_power)
        hmx_unit_power(request->hmx.power_up);
    return AEE_SUCCESS;
}

int qurt_thread_get_priority(unsigned id) { return (void)id, CALLER_PRIORITY; }
int qurt_hvx_unlock(void) { return 0; }
int qurt_hvx_get_units(void) { return (int)chip.hvx_units << 8; }

int qurt_sysenv_get_max_hw_threads(unsigned *threads) {
    *threads = chip.threads;
    return 0;
}
