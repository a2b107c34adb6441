#include "dot.h"

#include "finite.h"

static HVX_Vector dot_carefully(const uint8_t *columns, HVX_Vector factors) {
    HVX_Vector total = Q6_V_vzero();
    NO_UNROLL for (uint32_t k = 0; k < F32_LANES; k++)
        total = ieee_madd(load_at(columns, k), broadcast_word(factors, k), total);
    return total;
}

HVX_Vector dot_columns(const uint8_t *columns, HVX_Vector factors) {
    HVX_Vector total = Q6_V_vzero(), greatest = f32_abs(factors), next = factors;
    NO_UNROLL for (uint32_t first = 0; first < F32_LANES; first += 8, next = Q6_V_vror_VR(next, 32)) {
        hvx_qf32 twos[4];
        UNROLL for (uint32_t u = 0; u < 8; u += 2) {
            const struct two_vectors x = {load_at(columns, first + u), load_at(columns, first + u + 1)};
            twos[u / 2] = qf32_add(product(x.lo, broadcast_word(next, u)), product(x.hi, broadcast_word(next, u + 1)));
            greatest = ARCH_EXTENDED_QFLOAT ? greatest : raise_size(greatest, x);
        }
        total = to_f32(Q6_Vqf32_vadd_Vqf32Vsf(qf32_add(qf32_add(twos[0], twos[1]), qf32_add(twos[2], twos[3])), total));
    }
    return !ARCH_EXTENDED_QFLOAT && any_lane(bits_above(greatest, bits_of(SAFE_FACTOR))) ?
        dot_carefully(columns, factors) : total;
}
