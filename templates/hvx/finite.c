#include "finite.h"

bool is_finite(const struct op *op, const struct tensor *t) {
    if (!t || is_empty(t) || tables.types[t->type].block_elements > 1)
        return true;
    struct dma *dma = &op->pool->workers[0].dma;
    const uint32_t bytes = tensor_row_bytes(t);
    HVX_Vector found = Q6_V_vzero();
    vtcm_forget();
    vtcm_declare(op->vtcm, bytes, "row");
    for (uint32_t i3 = 0; i3 < t->ne[3]; i3++) {
        for (uint32_t i2 = 0; i2 < t->ne[2]; i2++) {
            for (uint32_t i1 = 0; i1 < t->ne[1]; i1++) {
                dma_wait(dma, dma_fetch(dma, op->vtcm, row_at(t, i1, i2, i3), dma_run(bytes)));
                found = Q6_V_vor_VV(found, ones_where(any_not_finite(op->vtcm, bytes, t->type)));
            }
        }
    }
    return !first_word(or_across(found));
}
