#include "team.h"

#include "hmx.h"
#include "hvx.h"
#include "integer.h"

/* Workers that are alone all walk through the products, and each stops at those whose number it drew. */
static inline bool is_own_turn(struct product *p) {
    if (p->passed > p->drawn)
        p->drawn = atomic_fetch_add(p->draws, 1);
    return p->passed++ == p->drawn;
}

void multiply_rows(struct product *p, uint32_t first, uint32_t rows) {
    const struct matmul *job = p->job;
    uint32_t step =
        rows <= job->BN ? rows : min_u32(job->BN, round_up(ceil_div(rows, ceil_div(rows, job->BN)), TILE_SIDE));
    for (p->first_row = first; p->first_row < first + rows; p->first_row += step) {
        p->rows = min_u32(step, first + rows - p->first_row);
        if (!job->ALONE || is_own_turn(p))
            (job->unit == HVX ? hvx_product : job->unit == FP16_HMX ? hmx_product : integer_product)(p);
    }
}

void split_team(struct product *p, struct private_team *own) {
    struct team *all = p->team;
    own->job = *p->job;
    own->job.WORKERS = 1, own->job.x_tiles = p->buffers.own_x, own->job.magnitudes = p->buffers.own_magnitudes;
    own->team = (struct team){.job = &own->job, .format = all->format};
    own->team.coded = all->coded + p->rank * (MAX_CODED / p->job->WORKERS);
    for (uint32_t i = 0; i < p->job->n_parts; i++)
        own->team.shares[i] = all->shares[i], own->team.padded_rows[i] = all->padded_rows[i];
    p->job = &own->job, p->team = &own->team, p->rank = 0;
    p->draws = &all->draws, p->drawn = atomic_fetch_add(p->draws, 1);
}

status find_format(struct team *team) {
    const struct tensor *first = team->job->parts[0].w;
    team->format = weight_format_of(first);
    for (uint32_t i = 0; i < team->job->n_parts * team->job->JOINT; i++) {
        const struct tensor *w = team->job->parts[i].w;
        bool in_rows = !(w->flags & HTP_TENSOR_TILED) && tables.types[w->type].block_bits == 0;
        bool alike = w->type == first->type && w->ne[2] == first->ne[2] && w->ne[3] == first->ne[3];
        if (!alike || weight_format_of(w) != team->format || (!team->format && !in_rows))
            return REFUSE(NO_SUPPORT, "%s: the weights are not in a known layout, or not all in the same",
                          team->job->name);
    }
    return HTP_STATUS_OK;
}

NEVER_INLINE struct box share_of_results(const struct matmul *job, struct cuts cuts) {
    struct tensor results[HTP_OP_MAX_OUTPUTS];
    for (uint32_t i = 0; i < job->formula->n_results; i++)
        results[i] = job->formula->out[i].tensor;
    return share_of_all(job->op, results, job->formula->n_results, cuts);
}

bool find_shares(struct team *team, bool by_rows) {
    const struct matmul *job = team->job;
    const struct tensor *first = job->parts[0].out;
    bool any = false;
    for (uint32_t i = 1; i < job->n_parts; i++)
        by_rows &=
            (first->data | first->nb[1] | job->parts[i].out->data | job->parts[i].out->nb[1]) % VECTOR_BYTES == 0;
    const struct cuts cuts = {{by_rows ? 0 : TILE_SIDE, by_rows, by_rows, by_rows}};
    for (uint32_t i = 0; i < job->n_parts; i++) {
        const struct tensor *out = job->parts[i].out;
        struct box *share = &team->shares[i];
        if (by_rows && i > 0)
            *share = team->shares[0], share->count[0] = out->ne[0];
        else if (job->formula)
            *share = share_of_results(job, cuts);
        else
            *share = share_of(job->op, out, cuts);
        if (box_is_empty(share))
            *share = whole_of(out), share->count[0] = 0;
        if (by_rows && share->count[0] == 0)
            return false;
        any |= share->count[0] > 0;
        team->padded_rows[i] = job->n_parts > 1 ? round_up(share->count[0], job->BM) : 0;
    }
    return any;
}
