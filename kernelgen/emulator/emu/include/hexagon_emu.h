/* Hexagon's intrinsics for a host compiler. Each is a thin wrapper round the emulator's core.
 * qfloat values have types of their own here, so storing or moving one as bits does not compile. */
#pragma once

#include <stdint.h>
#include <stddef.h>

#include "hvx_memory.h"
#include "hvx_ops.h"
#include "qfloat.h"
#include "shadow.h"
#include "space.h"

typedef vector HVX_Vector;
typedef struct { vector v[2]; } HVX_VectorPair;
typedef struct { vector v; } HVX_VectorPred;
typedef struct { qlanes q[1]; } hvx_qf32;
typedef struct { qlanes q[2]; } hvx_qf16;
typedef struct { qlanes q[2]; } hvx_qf32_pair;

#include "hexagon_emu_ops.h"

static inline HVX_Vector Q6_V_vzero(void) { return (HVX_Vector){{0}}; }
static inline HVX_VectorPair Q6_W_vzero(void) { return (HVX_VectorPair){0}; }
static inline int Q6_R_vextract_VR(HVX_Vector x, int byte) { return x.w[(unsigned)byte % 128 / 4]; }
static inline HVX_Vector Q6_V_lo_W(HVX_VectorPair pair) { return pair.v[0]; }
static inline HVX_Vector Q6_V_hi_W(HVX_VectorPair pair) { return pair.v[1]; }
static inline hvx_qf32 qf32_lo(hvx_qf32_pair pair) { return (hvx_qf32){{pair.q[0]}}; }
static inline hvx_qf32 qf32_hi(hvx_qf32_pair pair) { return (hvx_qf32){{pair.q[1]}}; }
static inline hvx_qf32_pair qf32_pair(hvx_qf32 hi, hvx_qf32 lo) { return (hvx_qf32_pair){{lo.q[0], hi.q[0]}}; }

#define EMU_RETURN(call) HVX_Vector result; call; return result

static inline HVX_Vector Q6_Vsf_equals_Vqf32(hvx_qf32 x) { EMU_RETURN(qfloat_to_sf(&result, x.q)); }
static inline HVX_Vector Q6_Vhf_equals_Vqf16(hvx_qf16 x) { EMU_RETURN(qfloat_to_hf(&result, x.q)); }
static inline HVX_Vector Q6_Vhf_equals_Wqf32(hvx_qf32_pair x) { EMU_RETURN(qfloat_to_hf(&result, x.q)); }
static inline HVX_Vector Q6_Vbf_equals_Wqf32(hvx_qf32_pair x) {
    require_arch(81, "V.bf=W.qf32");
    EMU_RETURN(qfloat_to_bf(&result, x.q));
}

static inline HVX_Vector hvx_load(const void *address) { EMU_RETURN(hvx_memory_load(&result, address)); }
static inline void hvx_store(void *address, HVX_Vector value) { hvx_memory_store(address, &value, NULL); }

static inline HVX_Vector hvx_load_unaligned(const void *address) {
    EMU_RETURN(hvx_memory_load_unaligned(&result, address));
}

static inline void hvx_await_scattered(void *vtcm) { (void)hvx_load(vtcm); }

static inline void Q6_vmem_QRIV(HVX_VectorPred keep, void *address, HVX_Vector value) {
    hvx_memory_store(address, &value, &keep.v);
}

static inline void Q6_vmem_QnRIV(HVX_VectorPred hidden, void *address, HVX_Vector value) {
    Q6_vmem_QRIV(Q6_Q_not_Q(hidden), address, value);
}

#define Q6_vmem_QRIV_nt Q6_vmem_QRIV
#define Q6_vmem_QnRIV_nt Q6_vmem_QnRIV

/* On the host, inlining and unrolling would only make the build slow. */
#define ALWAYS_INLINE static __attribute__((noinline, unused))
#define SETTLE(vector) (void)(vector)
#define SCHEDULE_BARRIER() (void)0
#define UNROLL
#define UNROLL_4
#define NO_UNROLL

/* The host has fewer cores than the chip has threads, so a waiting thread soon gives way. */
enum { SPINS_BEFORE_SLEEP = 8 };

uint32_t chip_address(const volatile void *pointer);
static inline void *chip_pointer(uint32_t address) { return space_pointer(address); }

void spin_pause(void);
uint64_t read_cycles(void);
uint64_t read_timer(void);
void await_peer(void);
void group_phase(uint32_t fences, uint32_t sequence, uint32_t device);
void *cached_line(uint32_t address);
void cache_line_sync(volatile void *address);
static inline void cache_prefetch(const void *start, uint32_t bytes) { (void)start, (void)bytes; }

void dma_link(void *tail, void *next);
uint32_t dma_poll(void);

static inline void vtcm_forget(void) { shadow_reset(); }
static inline void vtcm_keep(const void *start) { shadow_keep((uint32_t)(uintptr_t)start); }
static inline void vtcm_forget_before(const void *end) { shadow_reset_before((uint32_t)(uintptr_t)end); }
static inline void vtcm_declare(void *start, uint32_t bytes, const char *name) {
    shadow_declare(chip_address(start), bytes, name);
}

void kernel_begins(const char *name);

void hmx_clear(void);
void hmx_load_bias(const void *bias);
void hmx_multiply(const void *activations, const void *weights, uint32_t tiles);
void hmx_store(void *tile);
void hmx_clear_integers(void);
void hmx_multiply_integers(const void *activations, const void *weights, uint32_t tiles);
void hmx_store_bytes(void *tile, uint32_t control);

/* The library's heap must lie in the chip's address space, where DMA finds its descriptors. */
#define malloc chip_malloc
#define free chip_free
void *chip_malloc(size_t bytes);
void chip_free(void *block);
