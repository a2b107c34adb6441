#include "wide_rows.h"

#include "elementary.h"
#include "screen.h"

/* Squares stay within f32 here, and so do the scales of the results. */
enum {
  LEAST_SIZE = SIZE_OF_ONE - 48 * DOUBLING,
  GREATEST_SIZE = SIZE_OF_ONE + 56 * DOUBLING
};

ALWAYS_INLINE struct two_vectors widened_sizes(HVX_Vector sizes) {
  return halves_of(Q6_Wh_vshuffoe_VhVh(sizes, Q6_V_vzero()));
}

/* Leaves the result in every word, where each eight words are alike. */
#define ACROSS_EIGHT(name, combine)                                            \
  ALWAYS_INLINE HVX_Vector name(HVX_Vector v) {                                \
    UNROLL for (int32_t bytes = 4; bytes < 32; bytes *= 2) v =                 \
        combine(v, Q6_V_vror_VR(v, bytes));                                    \
    return v;                                                                  \
  }
ACROSS_EIGHT(greatest_of_eight, Q6_Vh_vmax_VhVh)
ACROSS_EIGHT(least_of_eight, Q6_Vh_vmin_VhVh)

struct survey {
  HVX_Vector most, least; /* Of the blocks' greatest sizes. */
  struct two_vectors energy;
};

ALWAYS_INLINE HVX_Vector add_squares(HVX_Vector sum, const HVX_Vector x[4]) {
  return to_f32(Q6_Vqf32_vadd_Vqf32Vsf(
      qf32_add(qf32_add(product(x[0], x[0]), product(x[1], x[1])),
               qf32_add(product(x[2], x[2]), product(x[3], x[3]))),
      sum));
}

/* Word i of the result has the greatest sizes in block i % 8. Fewer than eight
 * are repeated evenly. */
ALWAYS_INLINE HVX_Vector survey_eight(struct survey *s, const uint8_t *even,
                                      const uint8_t *odd, uint32_t count) {
  HVX_Vector sizes[8];
  UNROLL for (uint32_t u = 0; u < 8; u += 4) {
    HVX_Vector x[4], y[4];
    UNROLL for (uint32_t i = 0; i < 4; i++) {
      x[i] = load_at(even, (u + i) * count / 8),
      y[i] = load_at(odd, (u + i) * count / 8);
      sizes[u + i] =
          Q6_V_vand_VV(Q6_Vh_vshuffo_VhVh(y[i], x[i]), splat_u16(0x7FFF));
    }
    s->energy = (struct two_vectors){add_squares(s->energy.lo, x),
                                     add_squares(s->energy.hi, y)};
  }
  UNROLL for (int32_t lanes = 1, left = 4; left; lanes *= 2, left /= 2) {
    UNROLL for (int32_t u = 0; u < left; u++) sizes[u] =
        FOLD(Q6_Vh_vmax_VhVh, sizes[2 * u], sizes[2 * u + 1], lanes);
  }
  HVX_Vector blocks = Q6_Vh_vmax_VhVh(sizes[0], Q6_V_vror_VR(sizes[0], 32));
  blocks = Q6_Vh_vmax_VhVh(blocks, Q6_V_vror_VR(blocks, 64));
  s->most = Q6_Vh_vmax_VhVh(s->most, blocks),
  s->least = Q6_Vh_vmin_VhVh(s->least, blocks);
  return blocks;
}

/* Four times the sum of the squares of the blocks' greatest values. Beside a
 * vast one, ggml rounds the others to zero, which loses no more than they are
 * worth. */
ALWAYS_INLINE struct two_vectors
energy_of_blocks(const uint8_t *blocks, uint32_t depth, HVX_Vector least) {
  const HVX_Vector limit = Q6_Vh_vadd_VhVh_sat(least, splat_u16(7 * DOUBLING));
  struct two_vectors energy = {Q6_V_vzero(), Q6_V_vzero()};
  NO_UNROLL for (uint32_t t = 0; t < depth; t += 8) {
    const struct two_vectors x =
        widened_sizes(Q6_Vh_vmin_VhVh(load_at(blocks, t / 8), limit));
    energy = (struct two_vectors){f32_madd(x.lo, x.lo, energy.lo),
                                  f32_madd(x.hi, x.hi, energy.hi)};
  }
  return energy;
}

/* The second vector of notes. A result needs to be 256 times the rounding of
 * the activations and of the weights. */
ALWAYS_INLINE HVX_Vector flatness_and_floors(struct two_vectors rows,
                                             struct two_vectors blocks,
                                             HVX_Vector magnitudes,
                                             uint32_t depth) {
  HVX_Vector sums = FOLD(f32_add, FOLD(f32_add, rows.lo, rows.hi, 1),
                         FOLD(f32_add, blocks.lo, blocks.hi, 1), 2);
  UNROLL for (int32_t bytes = 16; bytes < VECTOR_BYTES; bytes *= 2) sums =
      f32_add(sums, Q6_V_vror_VR(sums, bytes));
  const HVX_Vector divisors =
      Q6_Vw_vmax_VwVw(Q6_V_vror_VR(sums, 8), splat_f32(0x1p-120f));
  const HVX_Vector ratios = f32_mul(f32_mul(sums, splat_f32(4.0f / 31)),
                                    f32_reciprocal_in_range(divisors));
  const HVX_Vector flatness =
      broadcast_word(Q6_Vh_vpacko_VwVw(ratios, ratios), 0);
  const HVX_Vector energies = broadcast_word(Q6_Vh_vpacko_VwVw(sums, sums), 0);
  const uint16_t root_of_k =
      (uint16_t)(((bits_of((float)(depth * TILE_SIDE)) >> 16) - SIZE_OF_ONE) /
                 2);
  const HVX_Vector floors = Q6_Vh_vmax_VhVh(
      Q6_Vh_vadd_VhVh(magnitudes,
                      splat_u16((uint16_t)(root_of_k - 9 * DOUBLING))),
      Q6_Vh_vavg_VhVh(energies, splat_u16(SIZE_OF_ONE - 16 * DOUBLING)));
  return Q6_V_vmux_QVV(first_bytes(64), flatness, floors);
}

void code_row_pair(const struct tiled_rows *to, uint32_t row,
                   const uint8_t *restrict even, const uint8_t *restrict odd,
                   uint8_t *restrict scratch) {
  const uint32_t depth = to->depth, whole = depth / 8 * 8;
  uint8_t *restrict out = to->tiles + row / TILE_SIDE * depth * TILE_BYTES +
                          row % TILE_SIDE / 2 * VECTOR_BYTES;
  struct survey s = {
      Q6_V_vzero(), splat_u16(0x7FFF), {Q6_V_vzero(), Q6_V_vzero()}};
  if (depth < 8)
    hvx_store(scratch, survey_eight(&s, even, odd, depth));
  NO_UNROLL for (uint32_t t = 0; whole && t < depth; t += 8) {
    const uint32_t at =
        min_u32(t, depth - 8) *
        VECTOR_BYTES; /* A block that counts twice does so in both energies. */
    store_at(scratch, t / 8, survey_eight(&s, even + at, odd + at, 8));
  }

  const HVX_Vector most = greatest_of_eight(s.most);
  const HVX_VectorPred is_zero = Q6_Q_vcmp_gt_VhVh(splat_u16(DOUBLING), most);
  const HVX_VectorPred is_outside =
      Q6_Q_vcmp_gt_VuhVuh(Q6_Vh_vsub_VhVh(most, splat_u16(LEAST_SIZE)),
                          splat_u16(GREATEST_SIZE - LEAST_SIZE));
  const HVX_Vector magnitudes =
      Q6_V_vmux_QVV(is_outside, splat_u16(SIZE_OF_ONE),
                    Q6_V_vand_VV(most, splat_u16(0x7F80)));
  const HVX_Vector notes = flatness_and_floors(
      s.energy, energy_of_blocks(scratch, depth, least_of_eight(s.least)),
      magnitudes, depth);
  store_at(to->magnitudes, row, magnitudes);
  store_at(
      to->magnitudes, row + 1,
      Q6_V_vand_QnV(is_zero, Q6_V_vmux_QVV(is_outside,
                                           splat_u16(UNBOUNDED_SIZE), notes)));

  const struct two_vectors both = widened_sizes(magnitudes);
  const HVX_Vector of_even =
      Q6_Vw_vsub_VwVw(splat_u32(bits_of(ROW_CODES) + bits_of(1)), both.lo);
  const HVX_Vector of_odd =
      Q6_Vw_vsub_VwVw(splat_u32(bits_of(ROW_CODES) + bits_of(1)), both.hi);
  NO_UNROLL for (uint32_t t = 0; t < whole; t += 8) {
    HVX_Vector pairs[8];
    UNROLL for (uint32_t u = 0; u < 8; u++) pairs[u] = biased_halfwords(
        load_at(even, t + u), of_even, load_at(odd, t + u), of_odd);
    UNROLL for (uint32_t u = 0; u < 8; u++)
        hvx_store(out + (t + u) * TILE_BYTES, pairs[u]);
  }
  NO_UNROLL for (uint32_t t = whole; t < depth; t++) hvx_store(
      out + t * TILE_BYTES,
      biased_halfwords(load_at(even, t), of_even, load_at(odd, t), of_odd));
}

struct row_notes notes_of_rows(const uint8_t *notes, uint32_t count) {
  const HVX_Vector pairs =
      Q6_V_vand_VV(word_ramp(), splat_u32(TILE_VECTORS - 1));
  HVX_Vector all = Q6_V_vzero();
  UNROLL for (uint32_t p = 0; p < TILE_VECTORS; p++) all = Q6_V_vmux_QVV(
      Q6_Q_vcmp_eq_VwVw(pairs, splat_u32(p)), load_at(notes, 2 * p + 1), all);
  const HVX_VectorPred are_real = first_bytes(2 * count);
  return (struct row_notes){Q6_V_vand_QV(are_real, all),
                            Q6_V_vand_QV(are_real, Q6_V_vror_VR(all, 64))};
}

/* A halfword of each byte's tile is a row's low sum plus 256 times its high
 * one. */
ALWAYS_INLINE void join_eight(HVX_Vector x[8], const struct joining *j,
                              uint32_t first, HVX_Vector unit,
                              HVX_Vector offset, bool adds) {
  const uint8_t *bytes = j->bytes + first / TILE_SIDE * 6 * TILE_BYTES +
                         first % TILE_SIDE / 2 * VECTOR_BYTES;
  const uint8_t *notes = j->notes + first * VECTOR_BYTES,
                *sums = j->sums + first * j->pitch;
  UNROLL for (uint32_t p = 0; p < 4; p++) {
    const HVX_VectorPair outer = Q6_Wh_vshuffoe_VhVh(
        load_at(bytes + 2 * TILE_BYTES, p), load_at(bytes, p));
    const struct two_vectors words = halves_of(Q6_Wuw_vmpyacc_WuwVuhRuh(
        outer, load_at(bytes + TILE_BYTES, p), 0x01000100));
    const struct two_vectors magnitudes = widened_sizes(load_at(notes, 2 * p));
    UNROLL for (uint32_t r = 2 * p; r < 2 * p + 2; r++) {
      const hvx_qf32 scaled =
          product(Q6_Vsf_equals_Vw(
                      Q6_Vw_vsub_VwVw(r % 2 ? words.hi : words.lo, offset)),
                  Q6_Vw_vadd_VwVw(unit, r % 2 ? magnitudes.hi : magnitudes.lo));
      x[r] = to_f32(
          adds ? Q6_Vqf32_vadd_Vqf32Vsf(scaled, hvx_load(sums + r * j->pitch))
               : scaled);
    }
  }
}

/* Each eight rows are stored while the next are worked out. A magnitude
 * multiplies by adding to the exponent. */
ALWAYS_INLINE void join(const struct joining j, HVX_Vector unit,
                        HVX_Vector totals, bool adds) {
  const HVX_Vector offset = Q6_Vw_vadd_VwVw(
      splat_u32(257u << 23), Q6_Vw_vasl_VwR(totals, 15 - (int32_t)j.shift));
  unit = Q6_Vw_vsub_VwVw(f32_mul(unit, splat_f32(1.0f / ROW_CODES)),
                         splat_u32(bits_of(1) - (j.shift << 23)));
  HVX_Vector x[8], next[8];
  uint8_t *sums = j.sums;
  join_eight(x, &j, 0, unit, offset, adds);
  NO_UNROLL for (uint32_t r = 8; r < j.rows; r += 8, sums += 8 * j.pitch) {
    join_eight(next, &j, r, unit, offset, adds);
    UNROLL for (uint32_t u = 0; u < 8; u++) hvx_store(sums + u * j.pitch, x[u]),
        x[u] = next[u];
  }
  UNROLL for (uint32_t u = 0; u < 8; u++) hvx_store(sums + u * j.pitch, x[u]);
}

void set_to_joined(const struct joining *j, HVX_Vector unit,
                   HVX_Vector totals) {
  join(*j, unit, totals, false);
}
void add_joined(const struct joining *j, HVX_Vector unit, HVX_Vector totals) {
  join(*j, unit, totals, true);
}
