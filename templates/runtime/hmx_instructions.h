/* HMX. Upstream LLVM's assembler lacks the mnemonics, so it is given the encodings. */
#pragma once

#include <stdint.h>

#ifdef __HMX__
#define HMX_ASM(mnemonics, words) mnemonics
#else
#define HMX_ASM(mnemonics, words) words
__asm__(".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
        ".set .Lnumber_r\\n, \\n\n"
        ".endr");
#endif

static inline void hmx_clear(void) { __asm__ volatile(HMX_ASM("mxclracc.hf", ".word 0xA6E0C013")); }

static inline void hmx_load_bias(const void *bias) {
    __asm__ volatile(HMX_ASM("bias = mxmem2(%0)", ".word 0x9200C3FE | .Lnumber_%0 << 16") : : "r"(bias) : "memory");
}

/* Adds the products of 1 to 32 pairs of tiles to the accumulator. */
static inline void hmx_multiply(const void *activations, const void *weights, uint32_t tiles) {
    __asm__ volatile(HMX_ASM("{ activation.hf = mxmem(%0,%2):deep\n weight.hf = mxmem(%1,%2) }",
                             ".word 0x920040E2 | .Lnumber_%0 << 16 | .Lnumber_%2 << 8, "
                             "0x9200E0EF | .Lnumber_%1 << 16 | .Lnumber_%2 << 8")
                     :
                     : "r"(activations), "r"(weights), "r"(tiles * 2048 - 1)
                     : "memory");
}

/* Stores the accumulator as a tile, and clears it. */
static inline void hmx_store(void *tile) {
    __asm__ volatile(HMX_ASM("mxmem(%0,%1):after.hf = acc", ".word 0xA6E0E004 | .Lnumber_%0 << 16 | .Lnumber_%1 << 8")
                     :
                     : "r"(tile), "r"(0)
                     : "memory");
}

static inline void hmx_clear_integers(void) { __asm__ volatile(HMX_ASM("mxclracc", ".word 0xA6E0C011")); }

/* A tile of activations has 64 rows, and one of weights has 32 columns for each of the two accumulators. */
static inline void hmx_multiply_integers(const void *activations, const void *weights, uint32_t tiles) {
    __asm__ volatile(HMX_ASM("{ activation.ub = mxmem(%0,%2):deep\n weight.b = mxmem(%1,%2):deep }",
                             ".word 0x920040E0 | .Lnumber_%0 << 16 | .Lnumber_%2 << 8, "
                             "0x9200E0E8 | .Lnumber_%1 << 16 | .Lnumber_%2 << 8")
                     :
                     : "r"(activations), "r"(weights), "r"(tiles * 2048 - 1)
                     : "memory");
}

/* Stores the byte that the bias chooses of each sum in one accumulator. */
static inline void hmx_store_bytes(void *tile, uint32_t control) {
    __asm__ volatile(HMX_ASM("cvt.ub = acc(%0)\n mxmem(%1,%2) = cvt",
                             ".word 0xA6E0D710 | .Lnumber_%0 << 16\n"
                             ".word 0xA6E0C018 | .Lnumber_%1 << 16 | .Lnumber_%2 << 8")
                     :
                     : "r"(control), "r"(tile), "r"(0xF00)
                     : "memory");
}
