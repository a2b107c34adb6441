/* The host's stub for htp_iface.idl. It packs arguments as the SDK's generator does. */
#include "htp_iface.h"

static int send(remote_handle64 handle, uint32_t method, const void *packed, size_t bytes) {
    return remote_handle64_invoke(handle, method << 24 | (bytes > 0) << 16, &(remote_arg){{(void *)packed, bytes}});
}

int htp_iface_open(const char *uri, remote_handle64 *handle) { return remote_handle64_open(uri, handle); }
int htp_iface_close(remote_handle64 handle) { return remote_handle64_close(handle); }

int htp_iface_start(remote_handle64 handle, uint32 session, uint64 queue, uint32 n_hvx, uint32 n_hmx, uint64 vtcm_bytes,
                    uint64 max_vmem, uint32 power_mode) {
    uint64_t packed[] = {session, queue, n_hvx | (uint64_t)n_hmx << 32, vtcm_bytes, max_vmem, power_mode};
    return send(handle, 2, packed, sizeof packed);
}

int htp_iface_stop(remote_handle64 handle) { return send(handle, 3, NULL, 0); }
int htp_iface_mmap(remote_handle64 handle, uint32 fd, uint64 bytes) {
    return send(handle, 4, (uint64_t[]){fd, bytes}, 16);
}
int htp_iface_munmap(remote_handle64 handle, uint32 fd) { return send(handle, 5, &fd, sizeof fd); }

int htp_iface_profiler(remote_handle64 handle, uint32 mode, const htp_iface_pmu_conf *pmu) {
    struct { uint32_t mode; htp_iface_pmu_conf pmu; } packed = {mode, *pmu};
    return send(handle, 6, &packed, sizeof packed);
}

int htp_iface_etm(remote_handle64 handle, uint32 enable) { return send(handle, 7, &enable, sizeof enable); }

int htp_iface_hwinfo(remote_handle64 handle, uint32 *n_threads, uint32 *n_hvx, uint32 *n_hmx, uint64 *vtcm_bytes) {
    struct { uint32_t n_threads, n_hvx, n_hmx; uint64_t vtcm_bytes; } packed = {0};
    int error = remote_handle64_invoke(handle, 8 << 24 | 1 << 8, &(remote_arg){{&packed, sizeof packed}});
    *n_threads = packed.n_threads;
    *n_hvx = packed.n_hvx;
    *n_hmx = packed.n_hmx;
    *vtcm_bytes = packed.vtcm_bytes;
    return error;
}
