#pragma once

#include <stdint.h>

/* In place, to one of the formats whose blocks have 32 elements. */
void f32_to_blocks(uint8_t *row, uint32_t elements, uint32_t type);
