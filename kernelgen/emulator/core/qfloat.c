#include "qfloat.h"

#include "chip.h"
#include "half.h"

#define EACH_LANE for (int i = 0; i < 32; i++)

struct range {
    double unit; /* Of a significand between 1 and 2. */
    double least, most; /* Scales. */
};

/* From v79 a register has extra bits: exact zeros, infinities, NaN, and a wider qf32 exponent. */
static bool is_extended(void) { return (chip.arch >= 79) != has_quirk(OTHER_QFLOAT); }

static struct range range_of(enum float_format format) {
    if (format == FLOAT_QF16)
        return (struct range){0x1p-10, 0x1p-15, 0x1p16};
    return is_extended() ? (struct range){0x1p-23, 0x1p-255, 0x1p256}
                         : (struct range){0x1p-23, 0x1p-127, 0x1p128};
}

static void from_sf(qlanes *restrict out, const vector *restrict in) {
    EACH_LANE out->value[i] = bits_float(in->uw[i]);
    if (!is_extended()) {
        EACH_LANE {
            double top = (double)bits_float((in->uw[i] & 0x807FFFFF) | 0x3F800000) * 0x1p128;
            out->value[i] = fabs(out->value[i]) < INFINITY ? out->value[i] : top;
        }
    }
    EACH_LANE {
        double scale = larger(binade(out->value[i]), 0x1p-126);
        out->scale[i] = scale < 0x1p128 ? scale : 0x1p128;
    }
}

static void from_hf(qlanes *restrict out, const vector *restrict in, int shift) {
    if (is_extended())
        EACH_LANE out->value[i] = half_to_float(in->uw[i] >> shift);
    else
        EACH_LANE out->value[i] = half_as_number(in->uw[i] >> shift);
    EACH_LANE {
        double scale = larger(binade(out->value[i]), 0x1p-14);
        out->scale[i] = scale < 0x1p16 ? scale : 0x1p16;
    }
}

void qfloat_from_ieee(qlanes *result, const vector *source, enum float_format format) {
    if (format == FLOAT_SF) {
        from_sf(result, source);
    } else {
        from_hf(&result[0], source, 0);
        from_hf(&result[1], source, 16);
    }
}

/* A sum is scaled to its larger operand, whatever cancels. */
static void add(qlanes *restrict out, const qlanes *a, const qlanes *b, double sign) {
    double on_cancel = is_extended() ? 0.5 : 1;
    EACH_LANE {
        double x = a->value[i], y = sign * b->value[i];
        double leading = binade(a->scale[i] > b->scale[i] ? x : y);
        double floor = a->scale[i] > b->scale[i] ? b->scale[i] : a->scale[i];
        out->value[i] = x + y;
        out->scale[i] = larger(x * y < 0 ? leading * on_cancel : leading, floor);
    }
}

static void multiply(qlanes *restrict out, const qlanes *a, const qlanes *b) {
    EACH_LANE {
        out->value[i] = a->value[i] * b->value[i];
        out->scale[i] = a->scale[i] * b->scale[i];
    }
}

static void change_sign(qlanes *restrict out, const qlanes *a, enum float_operation operation) {
    *out = *a;
    EACH_LANE out->value[i] = operation == FLOAT_ABS ? fabs(a->value[i]) : operation == FLOAT_NEGATE ? -a->value[i] : a->value[i];
}

/* To nearest even, at one carry above the scale that the operands gave. */
static void round_extended(qlanes *restrict q, struct range range) {
    EACH_LANE {
        double x = q->value[i];
        double scale = fabs(x) >= 2 * q->scale[i] ? 2 * q->scale[i] : q->scale[i];
        double bounded = scale < range.most ? scale : range.most;
        double rounded = round_to(x, bounded * range.unit);
        rounded = scale >= range.most ? x * INFINITY : rounded;
        rounded = scale < range.least ? x * 0 : rounded;
        q->value[i] = x == 0 ? 0 : rounded;
        q->scale[i] = x == 0 ? range.least : larger(bounded, range.least);
    }
}

/* The significand's lowest bit is always one, so the result is an odd number of units, or an odd
 * number of double units if that is nearer. `sign` is -1 where the magnitude is what gets rounded. */
static void round_odd(qlanes *restrict q, const double *restrict sign, struct range range) {
    EACH_LANE {
        double x = q->value[i] * sign[i], scale = q->scale[i];
        double carried = (x >= 2 * scale) | (x < -2 * scale) | (2 * scale == range.least) ? 2 : 1;
        scale *= carried;
        double units = x / (scale * range.unit), base = 4 * floor(units / 4), rest = units - base;
        double step = rest <= 2 ? 1 : 3;
        step = (carried == 1) & (rest > 1.5) & (rest <= 2.5) & (scale < range.most) ? 2 : step;
        double value = (base + step) * scale * range.unit;
        scale = step == 2 ? 2 * scale : scale;
        value = scale > range.most ? copysign((2 - range.unit) * range.most, x) : value;
        scale = x == 0 ? 0 : scale;
        value = scale < range.least ? copysign(range.unit * range.least, x + 0.0) : value;
        q->value[i] = value * sign[i];
        q->scale[i] = larger(scale < range.most ? scale : range.most, range.least);
    }
}

/* IEEE operands are magnitudes, and the sign that they alone give the result is applied last. */
static void late_signs(double *restrict sign, const qlanes *a, const qlanes *b, struct float_instruction f) {
    double left = is_qfloat(f.left) ? 1 : -1, right = is_qfloat(f.right) ? 1 : -1;
    double flip = f.operation == FLOAT_SUB ? -1 : 1;
    EACH_LANE {
        double x = a->value[i] < 0 ? left : 1, y = flip * b->value[i] < 0 ? right : 1;
        sign[i] = f.operation == FLOAT_MPY ? x * y : larger(x, y);
    }
}

static const qlanes *operand(qlanes scratch[2], const void *source, enum float_format format) {
    if (is_qfloat(format))
        return source;
    qfloat_from_ieee(scratch, source, format);
    return scratch;
}

void qfloat_compute(qlanes *result, const void *left, const void *right, struct float_instruction f) {
    qlanes scratch[2][2];
    if (chip.skips_float_arithmetic)
        return;
    const qlanes *a = operand(scratch[0], left, f.left), *b = operand(scratch[1], right, f.right);
    for (int part = 0; part < qlanes_in(f.left); part++) {
        if (f.operation >= FLOAT_COPY)
            change_sign(&result[part], &a[part], f.operation);
        else if (f.operation == FLOAT_MPY)
            multiply(&result[part], &a[part], &b[part]);
        else
            add(&result[part], &a[part], &b[part], f.operation == FLOAT_SUB ? -1 : 1);
        if (is_extended()) {
            round_extended(&result[part], range_of(f.result));
        } else {
            double sign[32];
            late_signs(sign, &a[part], &b[part], f);
            round_odd(&result[part], sign, range_of(f.result));
        }
    }
}

void qfloat_to_sf(vector *restrict result, const qlanes *restrict source) {
    if (chip.skips_float_arithmetic) {
        *result = (vector){0};
        return;
    }
    if (is_extended()) {
        EACH_LANE {
            float value = (float)source->value[i];
            result->uw[i] = value != value ? 0x7FFFFFFF : float_bits(value);
        }
        return;
    }
    EACH_LANE {
        float half = (float)(source->value[i] / 2);
        uint32_t top = fabsf(half) < INFINITY ? float_bits(half) + (1u << 23) : float_bits(half) | 0x7FFFFF;
        result->uw[i] = fabsf(half) < 0x1p127f ? float_bits((float)source->value[i]) : top;
    }
}

void qfloat_to_hf(vector *restrict result, const qlanes source[restrict 2]) {
    if (chip.skips_float_arithmetic) {
        *result = (vector){0};
        return;
    }
    int32_t limit = is_extended() ? 0x7C00 : 0x7FFF;
    EACH_LANE result->uw[i] = half_from_double(source[0].value[i], limit) |
                              half_from_double(source[1].value[i], limit) << 16;
}

void qfloat_to_bf(vector *restrict result, const qlanes source[restrict 2]) {
    EACH_LANE result->uw[i] = bfloat_from_double(source[0].value[i]) | bfloat_from_double(source[1].value[i]) << 16;
}

/* A register holds the significand, less its lowest bit, above a biased exponent. */
void qfloat_pack(vector *bits, const qlanes *source, enum float_format format) {
    struct range range = range_of(format);
    for (int part = 0; part < qlanes_in(format); part++) {
        EACH_LANE {
            double limit = 1 / range.unit, scale = larger(source[part].scale[i], 0x1p-127);
            scale = scale < 0x1p128 ? scale : 0x1p128;
            double pairs = floor(source[part].value[i] / (scale * range.unit) / 2);
            uint32_t significand = (uint32_t)(int32_t)larger(pairs < limit ? pairs : limit - 1, -limit);
            uint32_t exponent = (uint32_t)(double_bits(scale) >> 52) - 1023;
            if (format == FLOAT_QF32)
                bits->uw[i] = significand << 8 | ((exponent + 127) & 0xFF);
            else
                bits->uh[2 * i + part] = (uint16_t)(significand << 5 | ((exponent + 15) & 0x1F));
        }
    }
}

void qfloat_unpack(qlanes *result, const vector *bits, enum float_format format) {
    struct range range = range_of(format);
    for (int part = 0; part < qlanes_in(format); part++) {
        EACH_LANE {
            int32_t raw = format == FLOAT_QF32 ? bits->w[i] : bits->h[2 * i + part];
            int32_t exponent = format == FLOAT_QF32 ? (raw & 0xFF) - 127 : (raw & 0x1F) - 15;
            int32_t units = raw >> (format == FLOAT_QF32 ? 7 : 4) | 1;
            result[part].scale[i] = bits_double((uint64_t)(exponent + 1023) << 52);
            result[part].value[i] = units * range.unit * result[part].scale[i];
        }
    }
}
