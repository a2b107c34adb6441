/* What the device library and kernelgen's ggml backend tell each other at the start. */
#pragma once

#include <stdint.h>

/* A method that only these two know, far from those of htp_iface. It gives a grant, and takes the backend's identity,
 * or 0 from a host that was made with this very library. */
enum { IDENTIFY = 30 };

/* Of the specs and the templates. It is the same for every architecture. */
extern const uint64_t build_identity;

/* A batch may keep tensors in VTCM, by naming this as a buffer's descriptor. Then one of each op's kernel params has the
 * bytes at the end of VTCM that the op must leave to those. */
#define VTCM_AS_BUFFER 0xFFFFFFFEu
enum { HELD_BYTES_PARAM = 31 };

/* A product of no more rows waits for its weights. From it on, the device prefetches them into VTCM. */
enum { PREFETCHED_ROWS = 64 };

/* As `n_hmx`, which llama.cpp's host passes on from GGML_HEXAGON_NHMX: no weights are to be requantised. */
enum { HMX_IN_FP16 = 16 };

struct start_arguments {
    uint32_t session_id;
    _Alignas(8) uint64_t queue_id;
    uint32_t n_hvx, n_hmx;
    uint64_t vtcm_bytes, max_vmem;
    uint32_t power_mode;
};

struct grant {
    uint32_t workers, vtcm_bytes, has_fp16_hmx, has_integer_hmx, hmx_reloads;
};
