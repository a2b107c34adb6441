/* Interval arithmetic, for rules about indices. Whole numbers stay exact on every architecture. A truth
 * is a range within 0 and 1. Where all the arguments are points, so is the result, and both ends are one value. */
#pragma once

#include "logic.h"

struct range {
    HVX_Vector lo, hi;
};

#define UNBOUNDED 0x1p60f

ALWAYS_INLINE struct range point(HVX_Vector x) { return (struct range){x, x}; }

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
    return (struct range){ieee_add(a.lo, b.lo), ieee_add(a.hi, b.hi)};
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

ALWAYS_INLINE struct range range_multiply(struct range a, struct range b) { return AT_CORNERS(ieee_mul, a, b); }

ALWAYS_INLINE struct range range_divide(struct range a, struct range b) {
    return range_pick(bits_above(range_truth(b).lo, 0), AT_CORNERS(ieee_divide, a, b), anything());
}

ALWAYS_INLINE struct range range_quotient(struct range a, struct range b) { return range_floor(range_divide(a, b)); }
ALWAYS_INLINE struct range range_remainder(struct range a, struct range b) {
    return range_subtract(a, range_multiply(range_quotient(a, b), b));
}

/* Of any other function, only the value at a point is known. */
ALWAYS_INLINE struct range range_of_value(HVX_Vector value, struct range a, struct range b) {
    return range_pick(Q6_Q_vcmp_eqand_QVwVw(Q6_Q_vcmp_eq_VwVw(a.lo, a.hi), b.lo, b.hi), point(value), anything());
}
