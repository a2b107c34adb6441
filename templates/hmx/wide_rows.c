#include "wide_rows.h"

#include "elementary.h"
#include "screen.h"

/* Squares stay within f32 here, and so do the scales of the results. */
enum { LEAST_SIZE = SIZE_OF_ONE - 48 * DOUBLING, GREATEST_SIZE = SIZE_OF_ONE + 56 * DOUBLING };

ALWAYS_INLINE struct two_vectors widened_sizes(HVX_Vector sizes) {
    return halves_of(Q6_Wh_vshuffoe_VhVh(sizes, Q6_V_vzero()));
}

/* Leaves the result in every word, where each eight words are alike. */
#define ACROSS_EIGHT(name, combine)                                                                                    \
    ALWAYS_INLINE HVX_Vector name(HVX_Vector v) {                                                                      \
        UNROLL for (int32_t bytes = 4; bytes < 32; bytes *= 2) v = combine(v, Q6_V_vror_VR(v, bytes));                 \
        return v;                                                                                                      \
    }
ACROSS_EIGHT(greatest_of_eight, Q6_Vh_vmax_VhVh)
ACROSS_EIGHT(least_of_eight, Q6_Vh_vmin_VhVh)

struct survey {
    HVX_Vector most, least; /* Of the blocks' greatest sizes. */
};

struct eight {
    HVX_Vector of[8];
};

/* Fewer than eight blocks are repeated. */
ALWAYS_INLINE struct eight sizes_in_blocks(const uint8_t *even, const uint8_t *odd, uint32_t first, uint32_t count) {
    struct eight sizes;
    UNROLL for (uint32_t u = 0; u < 8; u++) {
        const uint32_t t = first + min_u32(u, count - 1);
        sizes.of[u] = Q6_V_vand_VV(Q6_Vh_vshuffo_VhVh(load_at(odd, t), load_at(even, t)), splat_u16(0x7FFF));
    }
    return sizes;
}

/* Word i of the result has the greatest sizes in block i % 8. */
ALWAYS_INLINE HVX_Vector survey_eight(struct survey *s, struct eight sizes) {
    UNROLL for (int32_t lanes = 1, left = 4; left; lanes *= 2, left /= 2) {
        UNROLL for (int32_t u = 0; u < left; u++)
            sizes.of[u] = FOLD(Q6_Vh_vmax_VhVh, sizes.of[2 * u], sizes.of[2 * u + 1], lanes);
    }
    HVX_Vector blocks = Q6_Vh_vmax_VhVh(sizes.of[0], Q6_V_vror_VR(sizes.of[0], 32));
    blocks = Q6_Vh_vmax_VhVh(blocks, Q6_V_vror_VR(blocks, 64));
    s->most = Q6_Vh_vmax_VhVh(s->most, blocks), s->least = Q6_Vh_vmin_VhVh(s->least, blocks);
    return blocks;
}

/* Each eight blocks are loaded while the last are folded. The eight that may be fewer go first. */
ALWAYS_INLINE struct survey survey_rows(const uint8_t *restrict even, const uint8_t *restrict odd, uint32_t depth,
                                        uint8_t *restrict blocks) {
    struct survey s = {Q6_V_vzero(), splat_u16(0x7FFF)};
    uint32_t i = (depth - 1) / 8;
    struct eight sizes = sizes_in_blocks(even, odd, 8 * i, depth - 8 * i);
    NO_UNROLL for (; i; i--) {
        store_at(blocks, i, survey_eight(&s, sizes));
        sizes = sizes_in_blocks(even, odd, 8 * i - 8, 8);
    }
    store_at(blocks, 0, survey_eight(&s, sizes));
    return s;
}

/* Four times the sum of the squares of the blocks' greatest values. Beside a vast one, ggml rounds the others to zero,
 * which loses no more than they are worth. */
ALWAYS_INLINE struct two_vectors energy_of_blocks(const uint8_t *blocks, uint32_t depth, HVX_Vector least) {
    const HVX_Vector limit = Q6_Vh_vadd_VhVh_sat(least, splat_u16(7 * DOUBLING));
    struct two_vectors energy = {Q6_V_vzero(), Q6_V_vzero()};
    NO_UNROLL for (uint32_t t = 0; t < depth; t += 8) {
        const HVX_VectorPred is_real = Q6_Q_vcmp_gt_VwVw(splat_u32(depth - t), Q6_V_vand_VV(word_ramp(), splat_u32(7)));
        const struct two_vectors x =
            widened_sizes(Q6_V_vand_QV(is_real, Q6_Vh_vmin_VhVh(load_at(blocks, t / 8), limit)));
        energy = (struct two_vectors){f32_madd(x.lo, x.lo, energy.lo), f32_madd(x.hi, x.hi, energy.hi)};
    }
    return energy;
}

ALWAYS_INLINE HVX_Vector flatness_and_energy(struct two_vectors rows, struct two_vectors blocks) {
    HVX_Vector sums = FOLD(f32_add, FOLD(f32_add, rows.lo, rows.hi, 1), FOLD(f32_add, blocks.lo, blocks.hi, 1), 2);
    UNROLL for (int32_t bytes = 16; bytes < VECTOR_BYTES; bytes *= 2)
        sums = f32_add(sums, Q6_V_vror_VR(sums, bytes));
    const HVX_Vector divisors = Q6_Vw_vmax_VwVw(Q6_V_vror_VR(sums, 8), splat_f32(0x1p-120f));
    const HVX_Vector ratios = f32_mul(f32_mul(sums, splat_f32(4.0f / 31)), f32_reciprocal_in_range(divisors));
    const HVX_Vector flatness = broadcast_word(Q6_Vh_vpacko_VwVw(ratios, ratios), 0);
    const HVX_Vector energies = broadcast_word(Q6_Vh_vpacko_VwVw(sums, sums), 0);
    return Q6_V_vmux_QVV(first_bytes(64), flatness, energies);
}

/* Adds their squares, over 2^15, to `energy`. */
ALWAYS_INLINE HVX_Vector code_pair(HVX_Vector even, HVX_Vector odd, struct two_vectors rounders,
                                   HVX_VectorPair *energy) {
    const HVX_Vector biased = halfwords_of(f32_add(even, rounders.lo), f32_add(odd, rounders.hi));
    const HVX_Vector codes = Q6_V_vxor_VV(biased, splat_u16(0x8000));
    *energy = Q6_Wuw_vmpyacc_WuwVuhRuh(*energy, Q6_Vh_vmpy_VhVh_s1_rnd_sat(codes, codes), 0x00010001);
    return biased;
}

/* Returns the rows' energies. */
ALWAYS_INLINE struct two_vectors code_tiles(uint8_t *restrict out, const uint8_t *restrict even,
                                            const uint8_t *restrict odd, uint32_t depth,
                                            struct two_vectors magnitudes) {
    const HVX_Vector rounder = splat_u32(bits_of(ROUNDER / ROW_CODES) - bits_of(1));
    const struct two_vectors rounders = {Q6_Vw_vadd_VwVw(magnitudes.lo, rounder),
                                         Q6_Vw_vadd_VwVw(magnitudes.hi, rounder)};
    HVX_VectorPair sums[2] = {Q6_W_vcombine_VV(Q6_V_vzero(), Q6_V_vzero()),
                              Q6_W_vcombine_VV(Q6_V_vzero(), Q6_V_vzero())};
    NO_UNROLL for (uint32_t t = 0; t < depth / 8 * 8; t += 8) {
        UNROLL for (uint32_t u = t; u < t + 8; u++)
            hvx_store(out + u * TILE_BYTES, code_pair(load_at(even, u), load_at(odd, u), rounders, &sums[u % 2]));
    }
    NO_UNROLL for (uint32_t t = depth / 8 * 8; t < depth; t++)
        hvx_store(out + t * TILE_BYTES, code_pair(load_at(even, t), load_at(odd, t), rounders, &sums[0]));
    const struct two_vectors all = halves_of(Q6_Ww_vadd_WwWw(sums[0], sums[1]));
    const HVX_Vector unit = splat_f32(32768.0f / ROW_CODES / ROW_CODES);
    return (struct two_vectors){
        f32_mul(f32_mul(Q6_Vsf_equals_Vw(all.lo), unit), f32_mul(magnitudes.lo, magnitudes.lo)),
        f32_mul(f32_mul(Q6_Vsf_equals_Vw(all.hi), unit), f32_mul(magnitudes.hi, magnitudes.hi))};
}

void code_row_pair(const struct tiled_rows *to, uint32_t row, const uint8_t *restrict even, const uint8_t *restrict odd,
                   uint8_t *restrict scratch) {
    const uint32_t depth = to->depth;
    const struct survey s = survey_rows(even, odd, depth, scratch);
    const HVX_Vector most = greatest_of_eight(s.most);
    const HVX_VectorPred is_zero = Q6_Q_vcmp_gt_VhVh(splat_u16(DOUBLING), most);
    const HVX_VectorPred is_outside =
        Q6_Q_vcmp_gt_VuhVuh(Q6_Vh_vsub_VhVh(most, splat_u16(LEAST_SIZE)), splat_u16(GREATEST_SIZE - LEAST_SIZE));
    /* What is just below a power of two might round up to it. */
    const HVX_Vector powers = Q6_V_vand_VV(Q6_Vh_vadd_VhVh(most, splat_u16(1)), splat_u16(0x7F80));
    const HVX_Vector magnitudes = Q6_V_vmux_QVV(is_outside, splat_u16(SIZE_OF_ONE), powers);
    const struct two_vectors blocks = energy_of_blocks(scratch, depth, least_of_eight(s.least));
    uint8_t *out = to->tiles + row / TILE_SIDE * depth * TILE_BYTES + row % TILE_SIDE / 2 * VECTOR_BYTES;
    const HVX_Vector notes = flatness_and_energy(code_tiles(out, even, odd, depth, widened_sizes(magnitudes)), blocks);
    store_at(to->magnitudes, row, magnitudes);
    store_at(to->magnitudes, row + 1,
             Q6_V_vand_QnV(is_zero, Q6_V_vmux_QVV(is_outside, splat_u16(UNBOUNDED_SIZE), notes)));
}

/* From every other vector. */
NEVER_INLINE HVX_Vector gather_pairs(const uint8_t *notes) {
    const HVX_Vector pairs = Q6_V_vand_VV(word_ramp(), splat_u32(TILE_VECTORS - 1));
    HVX_Vector all = Q6_V_vzero();
    UNROLL for (uint32_t p = 0; p < TILE_VECTORS; p++)
        all = Q6_V_vmux_QVV(Q6_Q_vcmp_eq_VwVw(pairs, splat_u32(p)), load_at(notes, 2 * p), all);
    return all;
}

/* Sizes are logarithms. A floor is 256 times the rounding of the activations, or of the weights. */
struct row_notes notes_of_rows(const uint8_t *notes, uint32_t count, uint32_t depth) {
    const HVX_Vector both = gather_pairs(notes + VECTOR_BYTES);
    const HVX_VectorPred are_real = first_bytes(2 * count);
    const HVX_Vector flatness = Q6_V_vand_QV(are_real, both), energy = Q6_V_vand_QV(are_real, Q6_V_vror_VR(both, 64));
    const HVX_Vector length = Q6_Vh_vavg_VhVh(energy, splat_u16(SIZE_OF_ONE));
    const uint16_t root_of_k = (uint16_t)(((bits_of((float)(depth * TILE_SIDE)) >> 16) - SIZE_OF_ONE) / 2);
    const HVX_Vector floors =
        Q6_Vh_vmax_VhVh(Q6_Vh_vadd_VhVh(gather_pairs(notes), splat_u16((uint16_t)(root_of_k - 9 * DOUBLING))),
                        Q6_Vh_vsub_VhVh(length, splat_u16(8 * DOUBLING)));
    const HVX_Vector relative = Q6_Vh_vsub_VhVh(floors, length);
    const HVX_Vector exposure = Q6_Vh_vadd_VhVh_sat(flatness, Q6_Vh_vadd_VhVh_sat(relative, relative));
    const HVX_VectorPred is_unbounded = Q6_Q_vcmp_eq_VhVh(energy, splat_u16(UNBOUNDED_SIZE));
    const HVX_VectorPred is_zero = Q6_Q_vcmp_eq_VhVh(energy, Q6_V_vzero());
    return (struct row_notes){flatness, Q6_V_vmux_QVV(is_unbounded, energy, floors),
                              Q6_V_vand_QnV(is_zero, Q6_V_vmux_QVV(is_unbounded, energy, exposure))};
}

/* Four rows, between two steps of the join. */
struct unscaled {
    HVX_Vector sums[4], scales[4];
};

/* A halfword of each byte's tile is a row's low sum plus 256 times its high one. A magnitude multiplies by adding to
 * the exponent. */
ALWAYS_INLINE struct unscaled gather_bytes(const uint8_t *bytes, const uint8_t *notes, HVX_Vector unit,
                                           HVX_Vector offset) {
    struct unscaled x;
    UNROLL for (uint32_t p = 0; p < 2; p++) {
        const HVX_VectorPair outer = Q6_Wh_vshuffoe_VhVh(load_at(bytes + 2 * TILE_BYTES, p), load_at(bytes, p));
        const struct two_vectors words =
            halves_of(Q6_Wuw_vmpyacc_WuwVuhRuh(outer, load_at(bytes + TILE_BYTES, p), 0x01000100));
        const struct two_vectors magnitudes = widened_sizes(load_at(notes, 2 * p));
        UNROLL for (uint32_t r = 0; r < 2; r++) {
            x.sums[2 * p + r] = Q6_Vsf_equals_Vw(Q6_Vw_vsub_VwVw(r ? words.hi : words.lo, offset));
            x.scales[2 * p + r] = Q6_Vw_vadd_VwVw(unit, r ? magnitudes.hi : magnitudes.lo);
        }
    }
    return x;
}

ALWAYS_INLINE void scale_four(HVX_Vector out[4], const struct unscaled *x, const uint8_t *sums, uint32_t pitch,
                              bool adds) {
    UNROLL for (uint32_t r = 0; r < 4; r++) {
        const hvx_qf32 scaled = product(x->sums[r], x->scales[r]);
        out[r] = to_f32(adds ? Q6_Vqf32_vadd_Vqf32Vsf(scaled, hvx_load(sums + r * pitch)) : scaled);
    }
}

ALWAYS_INLINE void store_four(uint8_t *sums, uint32_t pitch, const HVX_Vector x[4]) {
    UNROLL for (uint32_t r = 0; r < 4; r++)
        hvx_store(sums + r * pitch, x[r]);
}

/* While four rows are stored, the next are scaled, and those after them are gathered. */
ALWAYS_INLINE void join_rows(uint8_t *restrict sums, const uint8_t *restrict bytes, const uint8_t *restrict notes,
                             uint32_t pitch, uint32_t rows, HVX_Vector unit, HVX_Vector offset, bool adds) {
    HVX_Vector done[4];
    struct unscaled x = gather_bytes(bytes, notes, unit, offset);
    scale_four(done, &x, sums, pitch, adds);
    x = gather_bytes(bytes += 2 * VECTOR_BYTES, notes += 4 * VECTOR_BYTES, unit, offset);
    NO_UNROLL for (uint32_t r = 8; r < rows; r += 4, sums += 4 * pitch) {
        bytes += r % TILE_SIDE ? 2 * VECTOR_BYTES : 2 * VECTOR_BYTES + 5 * TILE_BYTES;
        store_four(sums, pitch, done);
        scale_four(done, &x, sums + 4 * pitch, pitch, adds);
        x = gather_bytes(bytes, notes += 4 * VECTOR_BYTES, unit, offset);
    }
    store_four(sums, pitch, done);
    scale_four(done, &x, sums + 4 * pitch, pitch, adds);
    store_four(sums + 4 * pitch, pitch, done);
}

/* Rows mostly have two strips, and a known pitch lets loads pass stores. */
ALWAYS_INLINE void join(const struct joining j, HVX_Vector unit, HVX_Vector totals, bool adds) {
    const HVX_Vector offset = Q6_Vw_vadd_VwVw(splat_u32(257u << 23), Q6_Vw_vasl_VwR(totals, 15 - (int32_t)j.shift));
    unit = Q6_Vw_vsub_VwVw(unit, splat_u32(bits_of(ROW_CODES) - (j.shift << 23)));
    if (j.pitch == 2 * VECTOR_BYTES)
        join_rows(j.sums, j.bytes, j.notes, 2 * VECTOR_BYTES, round_up(j.rows, 8), unit, offset, adds);
    else
        join_rows(j.sums, j.bytes, j.notes, j.pitch, round_up(j.rows, 8), unit, offset, adds);
}

void set_to_joined(const struct joining *j, HVX_Vector unit, HVX_Vector totals) { join(*j, unit, totals, false); }
void add_joined(const struct joining *j, HVX_Vector unit, HVX_Vector totals) { join(*j, unit, totals, true); }
