/* Products of i8 and i8, which are exact in i32. A row of bytes is padded with zeros to whole vectors. */
#pragma once

#include "integers.h"

static inline uint32_t pitch_of_bytes(uint32_t k) { return round_up(k, VECTOR_BYTES); }

/* From four rows, of which `count` are given, to one vector of each tile. HMX takes them without a sign, plus 128. */
void tile_byte_rows(uint8_t *tiles, const uint8_t *rows, uint32_t pitch, uint32_t count, uint32_t k);

/* From up to 32 rows to one strip's half of each tile. Returns their sums. `scratch` holds 32 vectors. */
HVX_Vector tile_byte_weights(uint8_t *tiles, uint8_t *rows, uint32_t count, uint32_t k, uint8_t *scratch);

/* From the four bytes of one strip's sums, where each 64 rows are 8 tiles after the last. It takes whole fours of
 * rows. */
void join_byte_sums(uint8_t *sums, uint32_t pitch, const uint8_t *bytes, uint32_t rows, HVX_Vector totals,
                    bool is_first);

/* On HVX: lane r is the product of `x` with row r. */
HVX_Vector dot_bytes(const uint8_t *rows, uint32_t count, const uint8_t *x, uint32_t k, uint8_t *scratch);
