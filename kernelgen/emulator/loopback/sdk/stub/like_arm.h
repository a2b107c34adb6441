/* Put before each of the host's files, which expect an Arm processor. */
#pragma once

#include <stdint.h>

#if defined(__x86_64__) && !defined(__clang__)
#define __fp16 _Float16
#endif

/* The host prepares divisors that it never uses, and some are zero. Arm lets that pass. */
#define init_fastdiv_values unguarded_fastdiv_values
#include "hex-fastdiv.h"
#undef init_fastdiv_values

static inline struct fastdiv_values init_fastdiv_values(uint32_t d) { return unguarded_fastdiv_values(d ? d : 1); }
