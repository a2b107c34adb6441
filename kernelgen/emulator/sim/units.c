/* HMX, user DMA, and the comments that name kernels and declare VTCM buffers. */
#include "chip.h"
#include "hmx_halves.h"
#include "hmx_integers.h"
#include "machine.h"
#include "os.h"
#include "shadow.h"
#include "space.h"

HANDLER(clear) { hmx_halves_clear(t); }
HANDLER(load_bias) { hmx_unit_load_bias(t, SOURCE(0)); }

HANDLER(multiply) {
    hmx_time_multiplies(t, hmx_halves_multiply(t, SOURCE(0), SOURCE(1), s->detail, SOURCE(2), SOURCE(3)));
}

HANDLER(multiply_window) {
    hmx_time_multiplies(t, hmx_halves_multiply_window(t, SOURCE(0), SOURCE(1), SOURCE(2), SOURCE(3)));
}

HANDLER(store) {
    if (SOURCE(1))
        fault("an HMX store with a shape (0x%x) is not simulated", SOURCE(1));
    hmx_halves_store(t, SOURCE(0), s->detail);
    hmx_time_store(t);
}

HANDLER(clear_integers) { hmx_integers_clear(t); }

HANDLER(multiply_integers) {
    hmx_time_integer_multiplies(t, hmx_integers_multiply(t, SOURCE(0), SOURCE(1), SOURCE(2), SOURCE(3)));
}

HANDLER(convert_integers) { hmx_integers_convert(t, SOURCE(0)); }

HANDLER(store_integers) {
    hmx_integers_store(t, SOURCE(0), SOURCE(1));
    hmx_time_integer_store(t);
}

HANDLER(link) {
    uint32_t first = t->dma.started;
    dma_engine_link(&t->dma, SOURCE(0), SOURCE(1));
    t->time += timing.dma_submit_cycles;
    for (uint32_t n = first; n != t->dma.started; n++)
        dma_engine_transfer(&t->dma, n)->done_at = t->time;
}

/* Code polls only while it waits, so a poll that finds nothing done sleeps until something is. */
HANDLER(poll) {
    struct dma_engine *dma = &t->dma;
    set_target(t, s, dma_engine_busy(dma));
    if (!dma_engine_busy(dma) && chip.strict)
        fault("a thread waits for a DMA that it never started");
    if (dma->finished == t->dma_timed && dma_engine_busy(dma))
        t->state = AWAITING_DMA;
    else if (dma->finished != t->dma_timed)
        thread_wake(t, dma_engine_transfer(dma, dma->finished)->done_at);
    while (dma->finished != t->dma_timed && dma_engine_transfer(dma, dma->finished)->done_at <= t->time)
        dma_engine_finish(dma);
}

HANDLER(name_kernel) { kernel_begins(space_pointer(SOURCE(0))); }
HANDLER(forget) { shadow_reset(); }
HANDLER(forget_before) { shadow_reset_before(SOURCE(0)); }
HANDLER(keep) { shadow_keep(SOURCE(0)); }
HANDLER(declare) { shadow_declare(SOURCE(0), SOURCE(1), space_pointer(SOURCE(2))); }

const struct form unit_forms[] = {
    {"mxclracc.hf", clear, NULL},
    {"bias=mxmem2(R)", load_bias, NULL},
    {"activation.hf=mxmem(R,R);weight.hf=mxmem(R,R)", multiply, NULL},
    {"activation.hf=mxmem(R,R):deep;weight.hf=mxmem(R,R)", multiply, "deep"},
    {"activation.hf=mxmem(R,R):single;weight.hf=mxmem(R,R)", multiply_window, NULL},
    {"mxmem(R,R):after.hf=acc", store, NULL},
    {"mxmem(R,R):after:pos.hf=acc", store, "positive"},
    {"mxclracc", clear_integers, NULL},
    {"activation.ub=mxmem(R,R):deep;weight.b=mxmem(R,R):deep", multiply_integers, NULL},
    {"cvt.ub=acc(R)", convert_integers, NULL},
    {"mxmem(R,R)=cvt", store_integers, NULL},
    {"dmlink(R,R)", link, NULL},
    {"R=dmpoll", poll, NULL},
    {"kernel_begins(R)", name_kernel, NULL},
    {"vtcm_forget", forget, NULL},
    {"vtcm_forget(R)", forget_before, NULL},
    {"vtcm_keep(R)", keep, NULL},
    {"vtcm_declare(R,R,R)", declare, NULL},
    {NULL, NULL, NULL},
};
