#include "operands.h"

ALWAYS_INLINE void move_panel(struct product *p, uint8_t *panel, uint32_t pitch, const struct tensor *t,
                              const struct place *at, bool storing) {
    if (storing)
        panel_store(&p->worker->dma, panel, pitch, t, at);
    else
        panel_fetch(&p->worker->dma, panel, pitch, t, at);
}

ALWAYS_INLINE void move_routed_rows(struct product *p, uint8_t *panel, uint32_t pitch, const struct tensor *t,
                                    struct place at, bool storing) {
    const uint32_t *uses = p->uses + p->first_row + at.row, used = p->job->PER_TOKEN;
    const bool is_plain = t->type == HTP_TYPE_F32 && t->nb[0] == 4 && t->ne[0] > 1;
    for (uint32_t r = 0; r < at.rows; r++) {
        const uint32_t token = uses[r] / used, slot = uses[r] - token * used;
        const ddr_address row = row_at(t, wrap(slot, t->ne[1]), t->ne[2] > 1 ? token : 0, 0) + 4 * at.column;
        if (!is_plain)
            move_panel(p, panel + r * pitch, pitch, t, &(struct place){at.column, slot, token, 0, at.columns, 1},
                       storing);
        else if (storing)
            dma_store(&p->worker->dma, panel + r * pitch, row, dma_run(4 * at.columns));
        else
            dma_fetch(&p->worker->dma, panel + r * pitch, row, dma_run(4 * at.columns));
    }
}

void move_rows(struct product *p, uint8_t *panel, uint32_t pitch, const struct tensor *t, struct place at,
               bool storing) {
    if (p->uses) {
        move_routed_rows(p, panel, pitch, t, at, storing);
        return;
    }
    at = in_tensors(p, at);
    move_panel(p, panel, pitch, t, &at, storing);
}

void fetch_operands(struct product *p, const struct operand *operand, uint32_t count, uint8_t *panel, uint32_t pitch,
                    struct place at) {
    for (; count--; panel += operand++->one_row ? pitch : at.rows * pitch) {
        const struct place one = {at.column, operand->indices ? p->w2 : 0, p->i2, p->i3, at.columns, 1};
        if (operand->absent)
            continue;
        if (operand->one_row)
            panel_fetch(&p->worker->dma, panel, pitch, &operand->tensor, &one);
        else
            move_rows(p, panel, pitch, &operand->tensor, at, false);
    }
}

/* On the way, the tiles get the pitch that they have in VTCM. */
static bool take_prefetched(struct product *p, const struct unit *unit) {
    const struct prefetched *matrix = prefetched_for(p, unit);
    const struct weight_format *format = p->team->format;
    const uint32_t first = unit->first / TILE_SIDE;
    if (!matrix || !prefetch_claim(p->job->op->prefetcher, p->worker, matrix, first))
        return false;
    const struct dma_shape shape = {format->stored_bytes, stored_along(format, unit->k.size), format->pitch,
                                    format->stored_bytes};
    for (uint32_t s = 0; s * TILE_SIDE < unit->count; s++)
        prefetch_take(p->job->op->prefetcher, p->worker, matrix, first + s,
                      stored_along(format, unit->k.first) * format->stored_bytes, staged_strip(p, unit, s), shape);
    return true;
}

static void fetch_from_ddr(struct product *p, const struct unit *unit, uint8_t *staged) {
    struct place at = {unit->k.first, unit->first, p->w2, p->w3, unit->k.size, unit->count};
    struct dma *dma = &p->worker->dma;
    if (!p->team->format) {
        panel_fetch(dma, staged, staged_row_bytes(p, at.columns), unit->part->w, &at);
    } else if (at.columns == p->job->K) {
        weights_fetch_strip(dma, staged, unit->part->w, &at);
    } else {
        for (at.rows = TILE_SIDE; at.row < unit->first + unit->count; at.row += TILE_SIDE) {
            weights_fetch_strip(dma, staged, unit->part->w, &at);
            staged += staged_strip_bytes(p, at.columns);
        }
    }
}

void fetch_weights(struct product *p, struct unit *unit, uint8_t *staged) {
    unit->staged = staged;
    if (!take_prefetched(p, unit))
        fetch_from_ddr(p, unit, staged);
    unit->fetched = p->worker->dma.started;
}

static void tile_f16_rows(uint8_t *tiles, uint8_t *rows, uint32_t count, uint32_t k) {
    for (uint32_t r = 0; r < count; r++)
        clear_past(rows + r * panel_pitch(k), 2 * k);
    tile_transposed(tiles, rows, panel_pitch(k), count, k);
}

const uint8_t *f16_strip_as_tiles(const struct product *p, const struct unit *unit, uint32_t s, uint8_t *tiles) {
    if (p->team->format)
        return staged_strip(p, unit, s);
    tile_f16_rows(tiles, staged_strip(p, unit, s), strip_of(unit, s).count, unit->k.size);
    return tiles;
}

void fetch_addend(struct product *p, struct unit *unit, const struct tensor *addend, uint8_t *panel) {
    move_rows(p, panel, 4 * p->job->BM, addend, results_of(unit, 0, p->rows), false);
    unit->addend = addend, unit->addend_fetched = p->worker->dma.started;
}

void add_addend(struct product *p, const struct unit *unit, uint8_t *results, uint8_t *panel, uint32_t first,
                uint32_t rows, bool careful) {
    const uint32_t pitch = 4 * p->job->BM, step = p->uses || unit->addend->ne[1] > 1 ? pitch : 0;
    dma_wait(&p->worker->dma, unit->addend_fetched);
    panel += first * step;
    panel_to_f32(panel, pitch, step ? rows : 1, unit->count, HTP_TYPE_F32, unit->addend->ne[0] == 1);
    for (uint32_t i = 0; i < ceil_div(unit->count, F32_LANES); i++) {
        NO_UNROLL for (uint32_t r = 0; r < rows; r += 4) {
            HVX_Vector sums[4];
            UNROLL for (uint32_t u = 0; u < 4; u++) {
                const uint32_t row = min_u32(r + u, rows - 1);
                sums[u] = add_as(careful, load_at(results + row * pitch, i), load_at(panel + row * step, i));
            }
            UNROLL for (uint32_t u = 0; u < 4; u++) store_at(results + min_u32(r + u, rows - 1) * pitch, i, sums[u]);
        }
    }
}
