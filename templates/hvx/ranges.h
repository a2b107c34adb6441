/* Interval arithmetic, for rules about indices. Whole numbers stay exact on every architecture. A truth
 * is a range within 0 and 1. Where all the arguments are points, so is the result, and both ends are one value. */
#pragma once

#include "logic.h"

struct range {
    HVX_Vector lo, hi;
};

#define UNBOUNDED 0x1p60f

ALWAYS_INLINE struct range point(HVX_Vector x) { return (struct range){x, x}; }

ALWAYS_INLINE HVX_VectorPred is_whole(HVX_Vector x) {
    HVX_Vector size = f32_abs(x);
    return Q6_Q_vcmp_eqand_QVwVw(bits_below(size, bits_of(0x1p24f)), Q6_Vsf_equals_Vw(Q6_Vw_equals_Vsf(size)), size);
}

ALWAYS_INLINE HVX_Vector nearest_whole(HVX_Vector x) {
    return Q6_Vsf_equals_Vw(Q6_Vw_equals_Vsf(f32_add(x, Q6_V_vor_VV(f32_sign(x), splat_f32(0.5f)))));
}

/* Before v79, no qfloat result is exact. Whole operands are taken as words, and what is all but whole is rounded. */
ALWAYS_INLINE HVX_Vector exactly(HVX_Vector a, HVX_Vector b, HVX_Vector rough, HVX_Vector in_words) {
    HVX_VectorPred small = bits_below(f32_abs(rough), bits_of(0x1p30f));
    rough = Q6_V_vmux_QVV(bits_below(Q6_Vw_vadd_VwVw(Q6_Vw_vsub_VwVw(rough, nearest_whole(rough)), splat_u32(2)), 5),
                          nearest_whole(rough), rough);
    return Q6_V_vmux_QVV(Q6_Q_and_QQ(Q6_Q_and_QQ(is_whole(a), is_whole(b)), small), Q6_Vsf_equals_Vw(in_words), rough);
}

ALWAYS_INLINE HVX_Vector exact_add(HVX_Vector a, HVX_Vector b) {
    return ARCH_EXTENDED_QFLOAT
               ? f32_add(a, b)
               : exactly(a, b, f32_add(a, b), Q6_Vw_vadd_VwVw(Q6_Vw_equals_Vsf(a), Q6_Vw_equals_Vsf(b)));
}

ALWAYS_INLINE HVX_Vector exact_mul(HVX_Vector a, HVX_Vector b) {
    return ARCH_EXTENDED_QFLOAT ? f32_mul(a, b)
                                : exactly(a, b, f32_mul(a, b), u32_multiply(Q6_Vw_equals_Vsf(a), Q6_Vw_equals_Vsf(b)));
}

ALWAYS_INLINE HVX_Vector exact_divide(HVX_Vector a, HVX_Vector b) {
    HVX_Vector rough = f32_mul(a, f32_reciprocal(b)), nearest = nearest_whole(rough);
    return Q6_V_vmux_QVV(f32_equal(exact_mul(nearest, b), a), nearest, rough);
}

ALWAYS_INLINE HVX_Vector truth_of_greater(HVX_Vector a, HVX_Vector b) {
    return f32_from_truth(Q6_Q_and_QQn(Q6_Q_vcmp_gt_VsfVsf(a, b), both_are_zero(a, b)));
}

ALWAYS_INLINE struct range range_not(struct range x) {
    return (struct range){Q6_V_vxor_VV(x.hi, splat_f32(1)), Q6_V_vxor_VV(x.lo, splat_f32(1))};
}

ALWAYS_INLINE struct range range_and(struct range a, struct range b) {
    return (struct range){Q6_V_vand_VV(a.lo, b.lo), Q6_V_vand_VV(a.hi, b.hi)};
}
ALWAYS_INLINE struct range range_or(struct range a, struct range b) {
    return (struct range){Q6_V_vor_VV(a.lo, b.lo), Q6_V_vor_VV(a.hi, b.hi)};
}
ALWAYS_INLINE struct range range_greater(struct range a, struct range b) {
    return (struct range){truth_of_greater(a.lo, b.hi), truth_of_greater(a.hi, b.lo)};
}
ALWAYS_INLINE struct range range_less(struct range a, struct range b) { return range_greater(b, a); }
ALWAYS_INLINE struct range range_at_most(struct range a, struct range b) { return range_not(range_greater(a, b)); }
ALWAYS_INLINE struct range range_at_least(struct range a, struct range b) { return range_not(range_greater(b, a)); }
ALWAYS_INLINE struct range range_unequal(struct range a, struct range b) {
    return range_or(range_greater(a, b), range_greater(b, a));
}
ALWAYS_INLINE struct range range_equal(struct range a, struct range b) { return range_not(range_unequal(a, b)); }
ALWAYS_INLINE struct range range_truth(struct range x) { return range_unequal(x, point(Q6_V_vzero())); }

ALWAYS_INLINE struct range range_negate(struct range x) { return (struct range){f32_neg(x.hi), f32_neg(x.lo)}; }
ALWAYS_INLINE struct range range_add(struct range a, struct range b) {
    return (struct range){exact_add(a.lo, b.lo), exact_add(a.hi, b.hi)};
}
ALWAYS_INLINE struct range range_subtract(struct range a, struct range b) { return range_add(a, range_negate(b)); }
ALWAYS_INLINE struct range range_min(struct range a, struct range b) {
    return (struct range){f32_min(a.lo, b.lo), f32_min(a.hi, b.hi)};
}
ALWAYS_INLINE struct range range_max(struct range a, struct range b) {
    return (struct range){f32_max(a.lo, b.lo), f32_max(a.hi, b.hi)};
}
ALWAYS_INLINE struct range range_clamp(struct range x, struct range low, struct range high) {
    return range_min(range_max(x, low), high);
}
ALWAYS_INLINE struct range range_floor(struct range x) { return (struct range){f32_floor(x.lo), f32_floor(x.hi)}; }
ALWAYS_INLINE struct range range_abs(struct range x) {
    return range_max(range_max(x, range_negate(x)), point(Q6_V_vzero()));
}

ALWAYS_INLINE struct range range_pick(HVX_VectorPred p, struct range a, struct range b) {
    return (struct range){Q6_V_vmux_QVV(p, a.lo, b.lo), Q6_V_vmux_QVV(p, a.hi, b.hi)};
}

ALWAYS_INLINE struct range range_hull(struct range a, struct range b) {
    return (struct range){f32_min(a.lo, b.lo), f32_max(a.hi, b.hi)};
}

ALWAYS_INLINE struct range range_where(struct range truth, struct range a, struct range b) {
    return range_pick(bits_above(truth.lo, 0), a, range_pick(bits_above(truth.hi, 0), range_hull(a, b), b));
}

ALWAYS_INLINE struct range anything(void) { return (struct range){splat_f32(-UNBOUNDED), splat_f32(UNBOUNDED)}; }

#define AT_CORNERS(f, a, b)                                                                    \
    range_clamp(range_hull(range_hull(point(f(a.lo, b.lo)), point(f(a.lo, b.hi))), \
                           range_hull(point(f(a.hi, b.lo)), point(f(a.hi, b.hi)))), \
                point(anything().lo), point(anything().hi))

ALWAYS_INLINE struct range range_multiply(struct range a, struct range b) { return AT_CORNERS(exact_mul, a, b); }

ALWAYS_INLINE struct range range_divide(struct range a, struct range b) {
    return range_pick(bits_above(range_truth(b).lo, 0), AT_CORNERS(exact_divide, a, b), anything());
}

ALWAYS_INLINE struct range range_quotient(struct range a, struct range b) { return range_floor(range_divide(a, b)); }
ALWAYS_INLINE struct range range_remainder(struct range a, struct range b) {
    return range_subtract(a, range_multiply(range_quotient(a, b), b));
}

/* Of any other function, only the value at a point is known. */
ALWAYS_INLINE struct range range_of_value(HVX_Vector value, struct range a, struct range b) {
    return range_pick(Q6_Q_vcmp_eqand_QVwVw(Q6_Q_vcmp_eq_VwVw(a.lo, a.hi), b.lo, b.hi), point(value), anything());
}
