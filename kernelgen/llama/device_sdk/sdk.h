/* Stands in for all the SDK's headers when llama.cpp's own library is built for the simulator.
 * The layouts that the simulator reads are those of templates/runtime/dsp_os.h. */
#pragma once

#include "libc.h"

typedef int AEEResult;
typedef uint8_t boolean;
typedef uint32_t uint32, qurt_addr_t;
typedef uint64_t uint64, remote_handle64;
enum { FALSE, TRUE };

enum {
    AEE_SUCCESS = 0, AEE_EWOULDBLOCK = 516, AEE_EFAILED = (int)0x80000401, AEE_ENOMEMORY, AEE_EEXPIRED = (int)0x8000040C,
    AEE_EBADPARM = (int)0x8000040E, AEE_EVERSIONNOTSUPPORT = (int)0x80000413, AEE_EITEMBUSY = (int)0x80000420,
};

/* Only errors are logged. */
void HAP_debug_v2(int level, const char *file, int line, const char *format, ...);
enum { LOGS_ERROR = 1, LOGS_FATAL = 1, LOGS_ALWAYS = 0, LOGS_HIGH = 0, LOGS_MEDIUM = 0, LOGS_LOW = 0 };
#define FARF(level, ...) (LOGS_##level ? HAP_debug_v2(3, "", 0, __VA_ARGS__) : (void)0)
#define HAP_setFARFRuntimeLoggingParams(...) 0
#define HAP_user_etm_enable() 0
#define HAP_user_etm_disable() 0

static inline uint64_t HAP_perf_get_qtimer_count(void) {
    uint64_t ticks;
    __asm__ volatile("%0 = c31:30" : "=r"(ticks));
    return ticks;
}
static inline uint64_t HAP_perf_qtimer_count_to_us(uint64_t ticks) { return ticks * 3495253 >> 26; }

enum { HAP_PROT_READ = 1, HAP_PROT_WRITE, HAP_MEM_CACHE_NON_SHARED = 0x20, HAP_MEM_FLAGS_EXTENDED_MAP = 2, HAP_MEM_MAP, HAP_MEM_UNMAP };
typedef struct {
    uint32_t request_id;
    union {
        struct { uint64_t hint, len; int32_t prot, flags, fd; uint64_t physical, dsp_va; } mmap;
        struct { uint64_t dsp_va, len; } munmap;
    };
} HAP_mem_req_payload_t;
int HAP_mem_request(HAP_mem_req_payload_t *);
void *HAP_mmap(void *, int, int, int, int, long), *HAP_mmap2(void *, size_t, int, int, int, long);
int HAP_munmap(void *, int), HAP_munmap2(void *, size_t);

/* The simulator reads only whether HMX is powered, so the corners need no values. */
typedef enum {
    HAP_DCVS_VCORNER_SVS2, HAP_DCVS_VCORNER_SVS, HAP_DCVS_VCORNER_SVS_PLUS, HAP_DCVS_VCORNER_NOM, HAP_DCVS_VCORNER_NOM_PLUS,
    HAP_DCVS_VCORNER_TURBO, HAP_DCVS_VCORNER_TURBO_PLUS, HAP_DCVS_VCORNER_MAX, HAP_DCVS_EXP_VCORNER_MIN_SVS,
    HAP_DCVS_EXP_VCORNER_SVS, HAP_DCVS_EXP_VCORNER_SVS_L2, HAP_DCVS_EXP_VCORNER_NOM, HAP_DCVS_EXP_VCORNER_NOM_L1,
    HAP_DCVS_EXP_VCORNER_TUR_L2, HAP_DCVS_EXP_VCORNER_MAX, HAP_CLK_PERF_HIGH, HAP_POWER_COMPUTE_CLIENT_CLASS,
} HAP_dcvs_voltage_corner_t, HAP_dcvs_exp_vcorner_t;
enum { HAP_power_set_HVX = 2, HAP_power_set_apptype, HAP_power_set_DCVS_v3 = 12, HAP_power_set_HMX, HAP_power_set_HMX_v2 };
struct corners { uint8_t min_corner, max_corner, target_corner; };
typedef struct {
    uint8_t type;
    union {
        uint64_t apptype, whole[14];
        struct { boolean power_up; } hvx, hmx;
        struct { boolean set_power, power_up, set_clock, target_corner, min_corner, max_corner, perf_mode; } hmx_v2;
        struct {
            boolean set_dcvs_enable, dcvs_enable, set_bus_params, set_core_params, set_sleep_disable, sleep_disable;
            struct corners bus_params, core_params;
        } dcvs_v3;
    };
} HAP_power_request_t;
int HAP_power_set(void *, HAP_power_request_t *);
#define HAP_set_dcvs_v3_protected_bus_corners(...) 0

typedef struct { uint64_t opaque[20]; } compute_res_attr_t;
typedef struct { uint32_t opaque[18]; } compute_res_vtcm_page_t;
#define RESOURCE_CALL(name) int HAP_compute_res_##name() __asm__("compute_resource_" #name)
RESOURCE_CALL(query_VTCM); RESOURCE_CALL(attr_init); RESOURCE_CALL(attr_set_serialize); RESOURCE_CALL(attr_set_cache_mode);
RESOURCE_CALL(attr_set_hmx_param); RESOURCE_CALL(attr_set_vtcm_param_v2); RESOURCE_CALL(attr_set_release_callback);
RESOURCE_CALL(attr_get_vtcm_ptr_v2); RESOURCE_CALL(acquire); RESOURCE_CALL(release); RESOURCE_CALL(acquire_cached);
RESOURCE_CALL(release_cached); RESOURCE_CALL(hmx_lock); RESOURCE_CALL(hmx_unlock);
#define HAP_compute_res_update_priority(...) 0

typedef unsigned qurt_thread_t;
typedef struct { uint32_t unused[6], stack_bytes; void *stack; uint32_t more; } qurt_thread_attr_t;
typedef struct { unsigned max_hthreads; } qurt_sysenv_max_hthreads_t;
#define qurt_thread_attr_init(a) (*(a) = (qurt_thread_attr_t){0})
#define qurt_thread_attr_set_stack_addr(a, start) ((a)->stack = (start))
#define qurt_thread_attr_set_stack_size(a, bytes) ((a)->stack_bytes = (bytes))
#define qurt_thread_attr_set_name(...) 0
#define qurt_thread_attr_set_priority(...) 0
#define qurt_hvx_unlock() 0
enum { QURT_MEM_DCACHE = 1, QURT_MEM_CACHE_FLUSH_INVALIDATE_ALL = 4 };
enum {
    QURT_PMUCNT0, QURT_PMUCNT1, QURT_PMUCNT2, QURT_PMUCNT3, QURT_PMUCFG, QURT_PMUEVTCFG,
    QURT_PMUCNT4, QURT_PMUCNT5, QURT_PMUCNT6, QURT_PMUCNT7, QURT_PMUEVTCFG1,
};
int qurt_thread_create(), qurt_thread_join(), qurt_thread_get_id(), qurt_thread_get_priority(), qurt_futex_wait(),
    qurt_futex_wake(), qurt_hvx_get_units(), qurt_sysenv_get_max_hw_threads(), qurt_mem_cache_clean(), qurt_pmu_enable(),
    qurt_pmu_set(), qurt_pmu_get();
void qurt_sleep(unsigned long long microseconds);

typedef struct dspqueue *dspqueue_t;
struct dspqueue_buffer {
    uint32_t fd, size, offset, flags;
    union { void *ptr; uint64_t address; };
};
enum { DSPQUEUE_BUFFER_FLAG_FLUSH_SENDER = 0x10, DSPQUEUE_BUFFER_FLAG_INVALIDATE_RECIPIENT = 0x80, DSPQUEUE_TIMEOUT_NONE = -1 };
int dspqueue_import(uint64_t id, void *on_packet, void *on_error, void *state, dspqueue_t *);
int dspqueue_close(), dspqueue_peek(), dspqueue_read_noblock(), dspqueue_write();

typedef struct { uint32_t events[8]; } htp_iface_pmu_conf;
AEEResult htp_iface_open(const char *, remote_handle64 *), htp_iface_close(remote_handle64), htp_iface_stop(remote_handle64),
    htp_iface_start(remote_handle64, uint32, uint64, uint32, uint32, uint64, uint64, uint32),
    htp_iface_mmap(remote_handle64, uint32, uint64), htp_iface_munmap(remote_handle64, uint32),
    htp_iface_profiler(remote_handle64, uint32, const htp_iface_pmu_conf *), htp_iface_etm(remote_handle64, uint32),
    htp_iface_hwinfo(remote_handle64, uint32 *, uint32 *, uint32 *, uint64 *);
