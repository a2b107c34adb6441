/* Products in f32, for the results that fp16 cannot give. */
#pragma once

#include "ieee.h"

/* The sum over k of vector k of `columns` times lane k of `factors`, for 32 of each. */
HVX_Vector dot_columns(const uint8_t *columns, HVX_Vector factors);
