#include "feed.h"

#include "bytes.h"
#include "prologue.h"
#include "wide_rows.h"

static inline uint8_t *panel_of_side(const struct product *p, uint32_t side) {
    return p->buffers.staged_x + side * activation_rows(p->job, p->job->BX) * p->job->BK * 4;
}

static void advance(const struct product *p, struct cursor *at) {
    if ((at->row += p->job->WORKERS * p->job->BX) >= p->rows)
        *at = (struct cursor){at->stage + 1, p->rank * p->job->BX};
}

static void fetch_panel(struct product *p, struct feeder *feeder, uint32_t side) {
    struct cursor *at = &feeder->fetching;
    if (at->stage == feeder->stages || at->row >= p->rows)
        return;
    const struct chunk k = chunk_of_stage(p->job, at->stage);
    fetch_activations(p, panel_of_side(p, side), panel_pitch(k.size),
                      (struct place){k.first, at->row, 0, 0, k.size, min_u32(p->job->BX, p->rows - at->row)});
    feeder->arrivals[side] = p->worker->dma.started;
    advance(p, at);
}

void start_feeder(struct product *p, struct feeder *feeder, uint32_t stages) {
    const struct cursor first = {0, p->rank * p->job->BX};
    *feeder = (struct feeder){.stages = stages, .fetching = first, .tiling = first};
    fetch_panel(p, feeder, 0);
    fetch_panel(p, feeder, 1);
}

/* HMX reads whole tiles. */
static void clear_last_rows(const struct product *p, uint32_t stage, uint32_t depth) {
    const uint32_t first = (p->rows - 1) / TILE_SIDE * TILE_SIDE;
    uint8_t *tiles = tiles_of_stage(p->job, stage) + first / TILE_SIDE * depth * TILE_BYTES;
    for (uint32_t pair = ceil_div(p->rows - first, 2) + p->rank; pair < TILE_VECTORS; pair += p->job->WORKERS) {
        panel_fill(magnitudes_of_stage(p->job, stage) + (first + 2 * pair) * VECTOR_BYTES, 2 * F32_LANES, splat_f32(1));
        for (uint32_t t = 0; t < depth; t++)
            store_at(tiles + t * TILE_BYTES, pair, Q6_V_vzero());
    }
}

static void clear_last_bytes(const struct product *p, uint32_t stage, uint32_t depth) {
    const uint32_t first = (p->rows - 1) / INTEGER_ROWS * INTEGER_ROWS;
    uint8_t *tiles = tiles_of_stage(p->job, stage) + first / INTEGER_ROWS * depth * TILE_BYTES;
    for (uint32_t four = ceil_div(p->rows - first, 4) + p->rank; four < TILE_VECTORS; four += p->job->WORKERS)
        for (uint32_t t = 0; t < depth; t++)
            store_at(tiles + t * TILE_BYTES, four, Q6_V_vzero());
}

static void tile_panel(struct product *p, uint8_t *panel, struct cursor at, uint32_t rows) {
    const struct matmul *job = p->job;
    const struct chunk k = chunk_of_stage(job, at.stage);
    const uint32_t pitch = panel_pitch(k.size);
    const struct tiled_rows to = {tiles_of_stage(job, at.stage), magnitudes_of_stage(job, at.stage), k.tiles,
                                  job->PARTS, RAISED_BITS};
    if (job->IN_BYTES) {
        for (uint32_t r = 0, row = at.row; r < rows; r += 4, row += 4)
            tile_byte_rows(to.tiles + row / INTEGER_ROWS * k.tiles * TILE_BYTES + row % INTEGER_ROWS / 4 * VECTOR_BYTES,
                           panel + r * pitch, pitch, rows - r, k.size);
        return;
    }
    if (p->buffers.kept_values)
        recall_row_values(p, at.row, rows, at.row / (job->WORKERS * job->BX), at.stage == 0);
    take_activations(p, panel, &(struct place){k.first, at.row, 0, 0, k.size, rows});
    for (uint32_t r = 0; r < rows; r += 2) {
        const uint8_t *even = panel + r * pitch, *odd = panel + min_u32(r + 1, rows - 1) * pitch;
        if (job->unit == INTEGER_HMX)
            code_row_pair(&to, at.row + r, even, odd, p->buffers.columns);
        else
            tile_row_pair(&to, at.row + r, even, odd);
    }
}

void feed(struct product *p, struct feeder *feeder) {
    const struct matmul *job = p->job;
    const struct cursor at = feeder->tiling;
    await_stage(p, p->team->released, predecessor(at.stage));
    if (at.row < p->rows) {
        dma_wait(&p->worker->dma, feeder->arrivals[feeder->side]);
        tile_panel(p, panel_of_side(p, feeder->side), at, min_u32(job->BX, p->rows - at.row));
        fetch_panel(p, feeder, feeder->side);
        feeder->side ^= 1;
    }
    advance(p, &feeder->tiling);
    atomic_store(&p->team->progress[p->rank],
                 (p->first_stage + feeder->tiling.stage) * PROGRESS_OF_STAGE + feeder->tiling.row);
    if (feeder->tiling.stage > at.stage) {
        (job->IN_BYTES ? clear_last_bytes : clear_last_rows)(p, at.stage,
                                                             job->PARTS * chunk_of_stage(job, at.stage).tiles);
        signal_stage(p, p->team->tiled, at.stage);
    }
}
