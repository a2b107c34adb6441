/* Products on integer HMX. Activations have 16 bits, and quantised weights are requantised to 8. Where that would lose
 * more than ggml's CPU code does, a second multiply adds 8 more. Weights and activations in i8 go as they are. */
#pragma once

#include "product.h"

void integer_product(struct product *p);
