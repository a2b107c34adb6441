#include "pipeline.h"

#include "epilogue.h"
#include "operands.h"

static bool find_mma(const struct product *p, const struct pipeline *line, struct mma *mma) {
    mma->stage = line->next_stage, mma->place = line->next_place, mma->submitted = 0;
    return mma->stage < line->stages && mma->place < line->per_pass &&
           find_unit(p, pass_of_stage(p->job, mma->stage) * line->per_pass + mma->place,
                     chunk_of_stage(p->job, mma->stage), &mma->unit);
}

/* Weights that need no expanding are multiplied where they arrive, so they keep their buffer until they have been
 * multiplied. */
void fetch_unit(struct product *p, struct pipeline *line) {
    const struct matmul *job = p->job;
    struct mma *mma = &line->mmas[line->fetched % 4];
    if (line->fetched == (job->READY ? line->multiplied : line->prepared) + job->AHEAD)
        return;
    if (!find_mma(p, line, mma)) {
        line->next_stage++, line->next_place = 0;
        if (!find_mma(p, line, mma))
            return;
    }
    const uint32_t side = line->fetched & (job->AHEAD - 1);
    fetch_weights(p, &mma->unit, p->buffers.staged_w + side * job->BM * job->BK * job->BITS / 8);
    line->fetched++, line->next_place++;
}

void start_pipeline(struct product *p, struct pipeline *line) {
    *line = (struct pipeline){.stored = p->worker->dma.finished};
    line->stages = count_passes(p->team, &line->per_pass) * p->job->CHUNKS;
    fetch_unit(p, line);
    start_feeder(p, &line->feeder, p->job->RESIDENT ? p->job->CHUNKS : line->stages);
    fetch_unit(p, line);
}

void end_pipeline(struct product *p, struct pipeline *line) {
    release_before(p, line, line->feeder.stages);
    p->first_stage += line->feeder.stages;
    dma_drain(&p->worker->dma);
}

void await_hmx(struct product *p, struct pipeline *line, hmx_ticket ticket) {
    while (!hmx_has_finished(p->worker->hmx, ticket) && can_feed_at_once(p, &line->feeder))
        feed(p, &line->feeder);
    hmx_wait(p->worker->hmx, ticket);
}

void release_before(struct product *p, struct pipeline *line, uint32_t stage) {
    for (; line->released < stage; line->released++) {
        while (line->feeder.tiling.stage <= line->released)
            feed(p, &line->feeder);
        signal_stage(p, p->team->released, line->released);
    }
}

struct destination take_destination(struct product *p, struct pipeline *line, const struct mma *mma) {
    const struct matmul *job = p->job;
    const uint32_t pitch = 4 * job->BM * job->JOINED, earlier = line->joined, place = job->CHUNKS > 1 ? mma->place : 0;
    const uint32_t slot = job->CHUNKS == 1 && job->JOINT > 1 ? (uint32_t)(mma->unit.part - job->parts) : place;
    const bool is_complete = completes(job, &mma->unit);
    struct unit all = mma->unit;
    all.first -= earlier, all.count += earlier;
    line->joined = all.is_last || 4 * (earlier + job->BM) == pitch ? 0 : all.count;
    if (all.k.first == 0 || (is_complete && p->buffers.further))
        dma_wait(&p->worker->dma, line->stored);
    const struct results results = {p->buffers.results + slot * job->BN * pitch + 4 * earlier,
                                    p->buffers.floors + place * job->BN * job->BM / 8, pitch, 0, p->rows};
    return (struct destination){results, all, earlier, is_complete && !line->joined};
}

void finish_block(struct product *p, struct pipeline *line, const struct destination *to, const struct results *block) {
    uint8_t *sums = block->sums - 4 * to->earlier;
    if (!to->leaves)
        return;
    if (p->job->formula)
        finish_rows(p, &to->all,
                    &(struct finishing){sums, p->buffers.addends, p->buffers.further, block->first, block->rows});
    else
        move_rows(p, sums, block->pitch, to->all.part->out, results_of(&to->all, block->first, block->rows), true);
    line->stored = p->worker->dma.started;
}
