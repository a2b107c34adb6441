/* The constants that nearly every op reads. A batch begins with an empty cache, so they lie together and are
 * prefetched. */
#pragma once

#include "abi.h"

struct htp_type {
    uint16_t block_elements, block_bytes;
};

extern const struct tables {
    _Alignas(128) uint8_t byte_ramp[128]; /* Byte i is i. */
    struct htp_type types[HTP_TYPE_INVALID];
} tables;

extern const char type_names[HTP_TYPE_INVALID][8];
