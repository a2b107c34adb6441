#include "probe.h"

status run_probe(const struct op *op, probe_kernel *kernel) {
    struct worker *worker = &op->pool->workers[0];
    const struct probe p = {op,
                            worker,
                            (uint32_t)op->params[0],
                            (uint32_t)op->params[1],
                            op->vtcm,
                            op->vtcm + FINDINGS_BYTES,
                            op->vtcm_bytes - FINDINGS_BYTES};
    vtcm_declare(op->vtcm, op->vtcm_bytes, "probe");
    dma_wait(&worker->dma, dma_fetch(&worker->dma, p.findings, op->src[0]->data, dma_run(FINDINGS_BYTES)));
    if (!kernel(&p))
        return HTP_STATUS_NO_SUPPORT;
    dma_wait(&worker->dma, dma_store(&worker->dma, p.findings, op->src[0]->data, dma_run(FINDINGS_BYTES)));
    return HTP_STATUS_OK;
}
