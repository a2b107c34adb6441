#include "gather.h"

#include "tiles.h"

void list_offsets(uint8_t *table, uint32_t vectors, const struct nest *loops, uint32_t n_loops) {
    uint32_t total = 1;
    for (uint32_t i = 0; i < n_loops; i++)
        total *= loops[i].count;
    for (uint32_t v = 0; v < vectors; v++)
        store_at(table, v, Q6_V_vzero());
    /* An offset is the sum, over the loops, of how often each has stepped times what that adds. */
    for (uint32_t i = 0, period = 1, undone = 0; i < n_loops; period *= loops[i++].count) {
        if (loops[i].count == 1)
            continue;
        const float inverse = 1.0f / (float)period;
        const HVX_Vector jump = splat_u32(loops[i].stride - undone);
        for (uint32_t v = 0; v < vectors; v++) {
            HVX_Vector steps = words_divided(Q6_Vw_vmin_VwVw(words_from(v * F32_LANES), splat_u32(total - 1)), inverse);
            store_at(table, v, Q6_Vw_vadd_VwVw(load_at(table, v), u32_multiply(steps, jump)));
        }
        undone = loops[i].stride * loops[i].count;
    }
}

void transpose(uint8_t *out, uint32_t out_pitch, const uint8_t *in, uint32_t in_pitch, uint32_t rows,
               uint32_t columns) {
    const uint32_t shuffled = in_pitch % VECTOR_BYTES ? 0 : columns & -F32_LANES;
    struct row_table table;
    for (uint32_t r = 0; r < rows; r += F32_LANES, out += VECTOR_BYTES, in += F32_LANES * in_pitch) {
        const uint32_t count = min_u32(rows - r, F32_LANES);
        if (shuffled && (r == 0 || count < F32_LANES))
            list_rows(&table, in_pitch, count);
        for (uint32_t c = 0; c < shuffled; c += F32_LANES)
            transpose_words(out + c * out_pitch, out + (c + TILE_VECTORS) * out_pitch, out_pitch, in + 4 * c, &table,
                            splat_u32(~0u));
        HVX_Vector starts = Q6_Vw_vmpyie_VwVuh(splat_u32(in_pitch), Q6_Vw_vmin_VwVw(word_ramp(), splat_u32(count - 1)));
        for (uint32_t c = shuffled; c < columns; c++)
            gather_at(out + c * out_pitch, 0, (struct source){in, count * in_pitch},
                      Q6_Vw_vadd_VwVw(starts, splat_u32(4 * c)));
    }
    if (shuffled < columns)
        hvx_await_scattered(out - VECTOR_BYTES);
}
