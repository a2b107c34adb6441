/* A Q6_ function for each row of the core's two tables. */
#pragma once

#define EMU_V HVX_Vector
#define EMU_W HVX_VectorPair
#define EMU_Q HVX_VectorPred

#define EMU_WRAP(name, Result, parameters, a, b, c, r)                                         \
    static inline EMU_##Result Q6_##name parameters {                                          \
        EMU_##Result d;                                                                        \
        hvx_op_##name((vector *)&d, (const vector *)a, (const vector *)b, (const vector *)c, (uint32_t)r); \
        return d;                                                                              \
    }
#define EMU_R(name, D) EMU_WRAP(name, D, (int r), 0, 0, 0, r)
#define EMU_1(name, D, A) EMU_WRAP(name, D, (EMU_##A a), &a, 0, 0, 0)
#define EMU_1R(name, D, A) EMU_WRAP(name, D, (EMU_##A a, int r), &a, 0, 0, r)
#define EMU_2(name, D, A, B) EMU_WRAP(name, D, (EMU_##A a, EMU_##B b), &a, &b, 0, 0)
#define EMU_2R(name, D, A, B) EMU_WRAP(name, D, (EMU_##A a, EMU_##B b, int r), &a, &b, 0, r)
#define EMU_3(name, D, A) EMU_WRAP(name, D, (EMU_##A a, EMU_V b, EMU_V c), &a, &b, &c, 0)

#define EMU_V_R(name) EMU_R(name, V)
#define EMU_Q_R(name) EMU_R(name, Q)
#define EMU_V_V(name) EMU_1(name, V, V)
#define EMU_W_V(name) EMU_1(name, W, V)
#define EMU_Q_Q(name) EMU_1(name, Q, Q)
#define EMU_V_VR(name) EMU_1R(name, V, V)
#define EMU_V_QR(name) EMU_1R(name, V, Q)
#define EMU_Q_VR(name) EMU_1R(name, Q, V)
#define EMU_V_VV(name) EMU_2(name, V, V, V)
#define EMU_V_QV(name) EMU_2(name, V, Q, V)
#define EMU_W_VV(name) EMU_2(name, W, V, V)
#define EMU_W_WW(name) EMU_2(name, W, W, W)
#define EMU_Q_QQ(name) EMU_2(name, Q, Q, Q)
#define EMU_Q_VV(name) EMU_2(name, Q, V, V)
#define EMU_V_VVR(name) EMU_2R(name, V, V, V)
#define EMU_V_VQR(name) EMU_2R(name, V, V, Q)
#define EMU_W_VVR(name) EMU_2R(name, W, V, V)
#define EMU_V_VVV(name) EMU_3(name, V, V)
#define EMU_V_QVV(name) EMU_3(name, V, Q)
#define EMU_Q_QVV(name) EMU_3(name, Q, Q)
#define EMU_V_VD(name) /* Only the simulator has these two. */
#define EMU_V_VVD(name)

#define HVX_OP(name, signature, ...) EMU_##signature(name)
#include "hvx_ops.def"
#undef HVX_OP

#define EMU_SF HVX_Vector
#define EMU_HF HVX_Vector
#define EMU_QF32 hvx_qf32
#define EMU_QF16 hvx_qf16

#define FLOAT_OP(name, assembly, operation, Result, result, left, right)                       \
    static inline Result Q6_##name(EMU_##left a, EMU_##right b) {                              \
        Result d;                                                                              \
        qfloat_compute(d.q, &a, &b,                                                            \
                       (struct float_instruction){FLOAT_##operation, FLOAT_##result, FLOAT_##left, FLOAT_##right}); \
        return d;                                                                              \
    }
#include "float_ops.def"
#undef FLOAT_OP
