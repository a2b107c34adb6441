#include "hmx.h"

#include "epilogue.h"
#include "exact.h"
#include "operands.h"
#include "pipeline.h"

/* Tiles F32 or BF16 weights, and returns their magnitude. */
static HVX_Vector scale_strip(const struct product *p, const struct unit *unit, uint32_t s, uint8_t *tiles,
                              uint32_t to_low) {
    const uint32_t count = strip_of(unit, s).count;
    widen_float_rows(p, staged_strip(p, unit, s), count, unit->k.size);
    return tile_scaled_transposed(tiles, to_low, staged_strip(p, unit, s), count, unit->k.size);
}

/* Tiles any other weights, and returns whether they are sure to be finite in fp16. */
static bool tile_strip(const struct product *p, const struct unit *unit, uint32_t s, uint8_t *tiles) {
    const struct weight_format *format = p->team->format;
    if (format && format->expand)
        return format->expand(tiles, staged_strip(p, unit, s), unit->k.tiles);
    return tiles_are_finite(f16_strip_as_tiles(p, unit, s, tiles), unit->k.tiles);
}

static void prepare_unit(struct product *p, struct pipeline *line) {
    if (line->fetched == line->prepared)
        return;
    const struct matmul *job = p->job;
    const uint32_t side = line->prepared % 2;
    struct mma *mma = &line->mmas[line->prepared++ % 4];
    const uint32_t strips = ceil_div(mma->unit.count, TILE_SIDE), depth = mma->unit.k.tiles, parts = job->PARTS;
    const uint32_t run = job->BK * 2 * TILE_SIDE * parts, to_low_weights = run - run / parts;
    uint8_t *tiles = p->buffers.w_tiles ? p->buffers.w_tiles + side * job->BM / TILE_SIDE * run : NULL;
    mma->w_magnitudes = job->WIDE_FLOAT ? p->buffers.w_magnitudes + side * job->BM * 4 : NULL;
    dma_wait(&p->worker->dma, mma->unit.fetched);
    mma->unfit_strips = 0;
    for (uint32_t s = 0; s < strips; s++) {
        if (mma->w_magnitudes)
            store_at(mma->w_magnitudes, s, scale_strip(p, &mma->unit, s, tiles + s * run, to_low_weights));
        else if (!tile_strip(p, &mma->unit, s, tiles ? tiles + s * run : NULL))
            mma->unfit_strips |= 1u << s % 32;
    }
    mma->job = (struct hmx_job){
        .activations = tiles_of_stage(job, mma->stage),
        .activation_stride = parts * depth * TILE_BYTES,
        .weights = tiles ? tiles : mma->unit.staged,
        .weight_stride = tiles ? run : depth * TILE_BYTES,
        .bias = p->buffers.bias,
        .out = p->buffers.products + side * job->BN * job->BM * 2,
        .out_row_stride = TILE_BYTES,
        .out_column_stride = job->BN * 2 * TILE_SIDE,
        .columns = strips,
        .depth = depth,
        .kind = parts > 1 ? HMX_IN_TERMS : HMX_PLAIN,
        .low_activations = (parts - 1) * depth * TILE_BYTES,
        .low_weights = to_low_weights,
    };
    fetch_unit(p, line);
}

static void submit_up_to(struct product *p, struct mma *mma, uint32_t row_tiles) {
    if (row_tiles <= mma->submitted)
        return;
    struct hmx_job part = mma->job;
    part.activations += mma->submitted * part.activation_stride;
    part.out += mma->submitted * part.out_row_stride;
    part.rows = row_tiles - mma->submitted;
    mma->ticket = hmx_submit(p->worker->hmx, &part);
    mma->submitted = row_tiles;
}

/* HMX starts on the first rows of a stage while the others are still being tiled. */
static void submit_what_is_tiled(struct product *p, struct pipeline *line) {
    for (uint32_t n = line->multiplied; n < line->prepared; n++) {
        struct mma *mma = &line->mmas[n % 4];
        submit_up_to(p, mma, rows_tiled_by_all(p, stage_needed(line, mma)) / TILE_SIDE);
    }
}

static void submit_whole(struct product *p, struct pipeline *line, struct mma *mma) {
    for (; line->feeder.tiling.stage <= stage_needed(line, mma); submit_what_is_tiled(p, line))
        feed(p, &line->feeder);
    await_stage(p, p->team->tiled, stage_needed(line, mma));
    submit_up_to(p, mma, ceil_div(p->rows, TILE_SIDE));
}

static void take_products(struct product *p, struct pipeline *line, const struct mma *mma) {
    if (line->screened != mma->stage + 1 && !mma->w_magnitudes)
        note_own_floors(p, mma, 0, p->rows, UNDER_ACTIVATIONS);
    line->screened = mma->stage + 1;
    const struct destination to = take_destination(p, line, mma);
    for (uint32_t first = 0; first < p->rows; first += p->job->BO) {
        const struct results block = block_of(p, &to, first);
        add_products(p, mma, &block);
        finish_block(p, line, &to, &block);
    }
}

void hmx_product(struct product *p) {
    struct pipeline line;
    start_pipeline(p, &line);
    store_bias(p->buffers.bias, splat_u32(F16_OF_HIGH));
    prepare_unit(p, &line);
    for (uint32_t panel = 0; panel < 2 && line.feeder.tiling.stage == 0; panel++) {
        feed(p, &line.feeder);
        submit_what_is_tiled(p, &line);
    }
    for (prepare_unit(p, &line); line.multiplied < line.prepared; prepare_unit(p, &line)) {
        struct mma *mma = &line.mmas[line.multiplied % 4];
        struct mma *following = line.multiplied + 1 < line.prepared ? &line.mmas[(line.multiplied + 1) % 4] : NULL;
        submit_whole(p, &line, mma);
        if (following)
            submit_whole(p, &line, following);
        /* In the middle of K, DDR has the least else to do. */
        if (p->job->parts->addend && place_in_pass(p->job, mma->stage) == (p->job->CHUNKS - 1) / 2)
            fetch_addend(p, &mma->unit, mma->unit.part->addend, p->buffers.addends);
        if (p->job->formula && completes(p->job, &mma->unit))
            fetch_for_epilogue(p, &mma->unit, p->buffers.addends);
        await_hmx(p, &line, mma->ticket);
        line.multiplied++;
        if (!p->job->READY)
            fetch_unit(p, &line);
        take_products(p, &line, mma);
        if (p->job->READY)
            fetch_unit(p, &line);
        if (following)
            release_before(p, &line, stage_needed(&line, following));
    }
    end_pipeline(p, &line);
}
