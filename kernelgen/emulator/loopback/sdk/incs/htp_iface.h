/* What the SDK's generator would declare for htp_iface.idl. */
#pragma once

#include "remote.h"

typedef struct {
    uint32_t events[8];
} htp_iface_pmu_conf;

FASTRPC_API int htp_iface_open(const char *uri, remote_handle64 *handle);
FASTRPC_API int htp_iface_close(remote_handle64 handle);
FASTRPC_API int htp_iface_start(remote_handle64 handle, uint32 session, uint64 queue, uint32 n_hvx, uint32 n_hmx,
                                uint64 vtcm_bytes, uint64 max_vmem, uint32 power_mode);
FASTRPC_API int htp_iface_stop(remote_handle64 handle);
FASTRPC_API int htp_iface_mmap(remote_handle64 handle, uint32 fd, uint64 bytes);
FASTRPC_API int htp_iface_munmap(remote_handle64 handle, uint32 fd);
FASTRPC_API int htp_iface_profiler(remote_handle64 handle, uint32 mode, const htp_iface_pmu_conf *pmu);
FASTRPC_API int htp_iface_etm(remote_handle64 handle, uint32 enable);
FASTRPC_API int htp_iface_hwinfo(remote_handle64 handle, uint32 *n_threads, uint32 *n_hvx, uint32 *n_hmx,
                                 uint64 *vtcm_bytes);
