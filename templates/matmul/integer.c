#include "integer.h"

#include "bytes.h"
#include "epilogue.h"
#include "guard.h"
#include "operands.h"
#include "pipeline.h"
#include "screen.h"
#include "wide_rows.h"

enum { STRIPS = 2 };

/* A worker has one unit at HMX, in blocks of BO rows. It joins one block while HMX multiplies the next, and while it
 * requantises, HMX has the blocks of the others. */
struct sweep {
    struct mma *mma;
    struct requantised strips[STRIPS];
    enum plane plane;
    uint32_t chosen; /* A bit for each tile of rows. */
    hmx_ticket tickets[2];
    dma_ticket addends[2];
};

static inline uint32_t tile_rows(const struct matmul *job) { return job->IN_BYTES ? INTEGER_ROWS : TILE_SIDE; }

static inline uint32_t side_of(const struct matmul *job, uint32_t row) { return quotient(row, job->BO) % 2; }

static inline uint8_t *products_of(const struct product *p, const struct mma *mma, uint32_t row) {
    const uint32_t ring = 2 * p->job->BO;
    return p->buffers.products + (row - quotient(row, ring) * ring) / tile_rows(p->job) * mma->job.out_row_stride;
}

static void prepare_strip(struct product *p, struct sweep *sweep, uint32_t s) {
    const struct unit *unit = &sweep->mma->unit;
    const struct weight_format *format = p->team->format;
    uint8_t *tiles = p->buffers.w_tiles + s * STRIP_TILE_BYTES, *strip = staged_strip(p, unit, s);
    if (s * TILE_SIDE >= unit->count) {
        for (uint32_t t = 0; t < unit->k.tiles; t++)
            panel_fill(tiles + t * TILE_BYTES, STRIP_TILE_BYTES / 4, Q6_V_vzero());
    } else if (p->job->IN_BYTES) {
        sweep->strips[s].totals =
            tile_byte_weights(tiles, strip, strip_of(unit, s).count, unit->k.size, p->buffers.columns);
    } else {
        requantise(&sweep->strips[s], tiles, strip, unit->part->w->type, unit->k.tiles, sweep->plane,
                   p->buffers.columns);
        if (format->hides_specials && format->hides_specials(strip, unit->k.tiles))
            sweep->strips[s].largest = UNBOUNDED_SIZE;
    }
}

static void begin_sweep(struct product *p, struct sweep *sweep, enum plane plane, uint32_t chosen) {
    sweep->plane = plane, sweep->chosen = chosen, sweep->mma->submitted = 0;
    for (uint32_t s = 0; s < STRIPS; s++)
        prepare_strip(p, sweep, s);
}

/* A job is a run of chosen tiles within one block. */
static void submit_up_to(struct product *p, struct sweep *sweep, uint32_t end) {
    struct mma *mma = sweep->mma;
    const uint32_t rows = tile_rows(p->job), per_block = p->job->BO / rows;
    while (mma->submitted < end) {
        const uint32_t first = mma->submitted,
                       left = min_u32(end, (quotient(first, per_block) + 1) * per_block) - first;
        struct hmx_job run = mma->job;
        run.rows = min_u32(left, (uint32_t)__builtin_ctzll(~(uint64_t)(sweep->chosen >> first)));
        run.activations += first * run.activation_stride;
        run.out = products_of(p, mma, first * rows);
        if (run.rows)
            sweep->tickets[side_of(p->job, first * rows)] = hmx_submit(p->worker->hmx, &run);
        mma->submitted += max_u32(run.rows, 1);
    }
}

/* As many as there is room for, once the rows before `first` have been joined. */
static inline uint32_t tiles_in_flight(const struct product *p, uint32_t first) {
    return ceil_div(min_u32(p->rows, first + 2 * p->job->BO), tile_rows(p->job));
}

/* HMX starts on the first rows of a stage while the others are still being tiled. */
static void submit_first_blocks(struct product *p, struct pipeline *line, struct sweep *sweep) {
    const uint32_t stage = stage_needed(line, sweep->mma);
    while (line->feeder.tiling.stage <= stage) {
        feed(p, &line->feeder);
        submit_up_to(p, sweep, min_u32(rows_tiled_by_all(p, stage) / tile_rows(p->job), tiles_in_flight(p, 0)));
    }
    await_stage(p, p->team->tiled, stage);
    submit_up_to(p, sweep, tiles_in_flight(p, 0));
}

static void join_strip(struct product *p, const struct sweep *sweep, const struct results *block, uint32_t s) {
    const struct mma *mma = sweep->mma;
    const struct requantised *strip = &sweep->strips[s];
    const bool is_first = mma->unit.k.first == 0;
    struct joining rows = {
        .sums = block->sums + s * VECTOR_BYTES,
        .bytes = products_of(p, mma, block->first) + s * mma->job.out_row_stride / STRIPS,
        .notes = magnitudes_of_stage(p->job, mma->stage) + block->first * VECTOR_BYTES,
        .pitch = block->pitch,
        .rows = block->rows,
        .shift = shift_of_sums(mma->unit.k.tiles),
    };
    if (p->job->IN_BYTES) {
        join_byte_sums(rows.sums, rows.pitch, rows.bytes, rows.rows, strip->totals, is_first);
    } else if (sweep->plane == HIGH_BYTES) {
        (is_first ? set_to_joined : add_joined)(&rows, strip->unit, strip->totals);
        if (is_first)
            panel_fill(floors_at(p, block, s, 0), round_up(block->rows, TILE_SIDE), Q6_V_vzero());
    } else {
        for (uint32_t r = 0; r < block->rows; r += TILE_SIDE) {
            rows.rows = min_u32(block->rows - r, TILE_SIDE);
            if (sweep->chosen >> (block->first + r) / TILE_SIDE & 1) {
                add_joined(&rows, strip->unit, strip->totals);
                raise_floors(p, strip, block, s, r);
            }
            rows.sums += TILE_SIDE * rows.pitch;
            rows.bytes += mma->job.out_row_stride;
            rows.notes += TILE_SIDE * VECTOR_BYTES;
        }
    }
}

/* The blocks take theirs in different chunks, so that DDR is evenly busy. */
static inline bool takes_addend(const struct product *p, const struct sweep *sweep, uint32_t first) {
    const struct matmul *job = p->job;
    return sweep->mma->unit.part->addend && sweep->plane == HIGH_BYTES && first < p->rows &&
           place_in_pass(job, first / job->BO + 1) == place_in_pass(job, sweep->mma->stage);
}

static inline uint8_t *addend_of_block(const struct product *p, uint32_t first) {
    return p->buffers.addends + side_of(p->job, first) * p->job->BO * 4 * p->job->BM;
}

static void fetch_any_addend(struct product *p, struct sweep *sweep, uint32_t first) {
    const struct unit *unit = &sweep->mma->unit;
    if (!takes_addend(p, sweep, first))
        return;
    move_rows(p, addend_of_block(p, first), 4 * p->job->BM, unit->part->addend,
              results_of(unit, first, min_u32(p->job->BO, p->rows - first)), false);
    sweep->addends[side_of(p->job, first)] = p->worker->dma.started;
}

static void add_any_addend(struct product *p, const struct sweep *sweep, const struct results *block) {
    if (!takes_addend(p, sweep, block->first))
        return;
    struct unit unit = sweep->mma->unit;
    unit.addend = unit.part->addend;
    unit.addend_fetched = sweep->addends[side_of(p->job, block->first)];
    add_addend(p, &unit, block->sums, addend_of_block(p, block->first), 0, block->rows, false);
}

static void take_blocks(struct product *p, struct pipeline *line, struct sweep *sweep, const struct destination *to,
                        bool is_last_sweep) {
    const struct matmul *job = p->job;
    const struct mma *mma = sweep->mma;
    const bool is_screened = is_last_sweep && !job->IN_BYTES && mma->unit.k.first + mma->unit.k.size == job->K;
    for (uint32_t first = 0; first < p->rows; first += job->BO) {
        const struct results block = block_of(p, to, first);
        await_hmx(p, line, sweep->tickets[side_of(job, first)]);
        for (uint32_t s = 0; s * TILE_SIDE < mma->unit.count; s++)
            join_strip(p, sweep, &block, s);
        submit_up_to(p, sweep, tiles_in_flight(p, first + job->BO));
        add_any_addend(p, sweep, &block);
        fetch_any_addend(p, sweep, first + 2 * job->BO);
        if (is_screened && needs_screen(p, &mma->unit, &block))
            recompute_failing(p, mma, &block);
        if (is_last_sweep)
            finish_block(p, line, to, &block);
    }
}

static void describe_job(struct product *p, struct mma *mma) {
    const uint32_t depth = mma->unit.k.tiles;
    if (p->job->IN_BYTES)
        store_integer_biases(p->buffers.integer_biases, 4, 0, Q6_V_vzero());
    else
        store_biases_of_sums(p->buffers.integer_biases, shift_of_sums(depth));
    mma->job = (struct hmx_job){
        .kind = p->job->IN_BYTES ? HMX_FOUR_BYTES : HMX_THREE_BYTES,
        .activations = tiles_of_stage(p->job, mma->stage),
        .activation_stride = depth * TILE_BYTES,
        .weights = p->buffers.w_tiles,
        .bias = p->buffers.integer_biases,
        .out_row_stride = STRIPS * (3 + p->job->IN_BYTES) * TILE_BYTES,
        .columns = 1,
        .depth = depth,
    };
}

/* The staged weights are kept until it is known whether their low bytes are needed. */
static void multiply_unit(struct product *p, struct pipeline *line, struct mma *mma, struct flatness *flatness) {
    struct sweep sweep;
    sweep.mma = mma;
    sweep.tickets[0] = sweep.tickets[1] = event_count(&p->worker->hmx->finished);
    describe_job(p, mma);
    dma_wait(&p->worker->dma, mma->unit.fetched);
    begin_sweep(p, &sweep, HIGH_BYTES, ~0u);
    submit_first_blocks(p, line, &sweep);
    if (!p->job->IN_BYTES && line->screened != mma->stage + 1)
        note_rows(p, mma, flatness), line->screened = mma->stage + 1;
    const uint32_t refined = p->job->IN_BYTES ? 0 : tiles_to_refine(p, &mma->unit, sweep.strips, flatness);
    fetch_any_addend(p, &sweep, 0), fetch_any_addend(p, &sweep, p->job->BO);
    if (p->job->formula && completes(p->job, &mma->unit))
        fetch_for_epilogue(p, &mma->unit, p->buffers.addends);
    const struct destination to = take_destination(p, line, mma);
    if (refined) {
        take_blocks(p, line, &sweep, &to, false);
        begin_sweep(p, &sweep, LOW_BYTES, refined);
        submit_up_to(p, &sweep, tiles_in_flight(p, 0));
    }
    line->prepared++;
    fetch_unit(p, line);
    take_blocks(p, line, &sweep, &to, true);
}

void integer_product(struct product *p) {
    struct pipeline line;
    struct flatness flatness;
    start_pipeline(p, &line);
    for (; line.multiplied < line.fetched; line.multiplied++) {
        struct mma *mma = &line.mmas[line.multiplied % 4];
        release_before(p, &line, stage_needed(&line, mma));
        multiply_unit(p, &line, mma, &flatness);
    }
    end_pipeline(p, &line);
}
