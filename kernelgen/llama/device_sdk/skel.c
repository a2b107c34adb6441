/* What the SDK's generator would make of htp_iface.idl, without its checks. */
#include "sdk.h"

union argument {
    uint32_t *words;
    uint64_t handle;
};

__attribute__((visibility("default"))) int htp_iface_skel_handle_invoke(uint64_t handle, uint32_t scalars, union argument *arguments) {
    uint32_t *word = arguments[0].words;
    uint64_t *pair = (uint64_t *)word;
    switch (scalars >> 24 & 31) {
    case 0: return htp_iface_open((const char *)arguments[1].words, &arguments[2].handle);
    case 1: return htp_iface_close(arguments[0].handle);
    case 2: return htp_iface_start(handle, word[0], pair[1], word[4], word[5], pair[3], pair[4], word[10]);
    case 3: return htp_iface_stop(handle);
    case 4: return htp_iface_mmap(handle, word[0], pair[1]);
    case 5: return htp_iface_munmap(handle, word[0]);
    case 6: return htp_iface_profiler(handle, word[0], (const htp_iface_pmu_conf *)&word[1]);
    case 7: return htp_iface_etm(handle, word[0]);
    case 8: return htp_iface_hwinfo(handle, &word[0], &word[1], &word[2], &pair[2]);
    }
    return AEE_EBADPARM;
}
