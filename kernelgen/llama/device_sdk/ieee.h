/* From v79 there are no IEEE vector instructions. The SDK's compiler turns their intrinsics into a
 * qfloat instruction and a conversion; clang 22 does not, so this header does. */
#pragma once

#include <hexagon_types.h>
#include <hvx_hexagon_protos.h>

#define Q6_Vsf_vadd_VsfVsf(a, b) Q6_Vsf_equals_Vqf32(Q6_Vqf32_vadd_VsfVsf(a, b))
#define Q6_Vsf_vsub_VsfVsf(a, b) Q6_Vsf_equals_Vqf32(Q6_Vqf32_vsub_VsfVsf(a, b))
#define Q6_Vsf_vmpy_VsfVsf(a, b) Q6_Vsf_equals_Vqf32(Q6_Vqf32_vmpy_VsfVsf(a, b))
#define Q6_Vhf_vadd_VhfVhf(a, b) Q6_Vhf_equals_Vqf16(Q6_Vqf16_vadd_VhfVhf(a, b))
#define Q6_Vhf_vsub_VhfVhf(a, b) Q6_Vhf_equals_Vqf16(Q6_Vqf16_vsub_VhfVhf(a, b))
#define Q6_Vhf_vmpy_VhfVhf(a, b) Q6_Vhf_equals_Wqf32(Q6_Wqf32_vmpy_VhfVhf(a, b))
#define Q6_Vsf_vfneg_Vsf(a) Q6_V_vxor_VV(a, Q6_V_vsplat_R(0x80000000))

static inline HVX_Vector Q6_Vhf_vcvt_VsfVsf(HVX_Vector even, HVX_Vector odd) {
    HVX_Vector one = Q6_V_vsplat_R(0x3F800000);
    return Q6_Vhf_equals_Wqf32(Q6_W_vcombine_VV(Q6_Vqf32_vmpy_VsfVsf(odd, one), Q6_Vqf32_vmpy_VsfVsf(even, one)));
}

static inline HVX_VectorPair Q6_Wsf_vmpy_VhfVhf(HVX_Vector a, HVX_Vector b) {
    HVX_VectorPair p = Q6_Wqf32_vmpy_VhfVhf(a, b);
    return Q6_W_vcombine_VV(Q6_Vsf_equals_Vqf32(Q6_V_hi_W(p)), Q6_Vsf_equals_Vqf32(Q6_V_lo_W(p)));
}

static inline HVX_VectorPair Q6_Wsf_vmpyacc_WsfVhfVhf(HVX_VectorPair sum, HVX_Vector a, HVX_Vector b) {
    HVX_VectorPair p = Q6_Wqf32_vmpy_VhfVhf(a, b);
    return Q6_W_vcombine_VV(Q6_Vsf_equals_Vqf32(Q6_Vqf32_vadd_Vqf32Vsf(Q6_V_hi_W(p), Q6_V_hi_W(sum))),
                            Q6_Vsf_equals_Vqf32(Q6_Vqf32_vadd_Vqf32Vsf(Q6_V_lo_W(p), Q6_V_lo_W(sum))));
}
