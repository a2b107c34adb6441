/* Each does one thing so many times, and finds the cycles. probe/timing.py makes parameters of them. */
#include "checks.h"
#include "integers.h"
#include "panel.h"
#include "probe.h"

enum { LINE = 128, RUN_BYTES = HMX_LONGEST_RUN * TILE_BYTES };

static inline bool found_since(const struct probe *p, uint64_t start) {
    return found(p, (uint32_t)(read_cycles() - start));
}

bool two_packets(const struct probe *p) {
    TIME_LOOP(p, "{ nop }\n{ nop\n nop }", 0);
    return true;
}

bool two_packets_and_a_jump(const struct probe *p) {
    TIME_LOOP(p, "{ jump .Lon%= }\n{ nop }\n.Lon%=:\n{ nop\n nop }", 0);
    return true;
}

bool dependent_multiply(const struct probe *p) {
    __asm__ volatile("v0 = vsplat(%0)\n v1 = vsplat(%0)" : : "r"(1) : "v0", "v1");
    TIME_LOOP(p, "{ v0.w = vrmpy(v0.b, v1.b)\n nop }", 0, "v0");
    return true;
}

/* Each load has the next one's address. */
static bool chase(const struct probe *p, const void *first) {
    const uint64_t start = read_cycles();
    __asm__ volatile("loop0(.Lturn%=, %1)\n.Lturn%=:\n{ %0 = memw(%0 + #0)\n nop }:endloop0"
                     : "+r"(first)
                     : "r"(p->turns)
                     : "lc0", "sa0", "memory");
    return found_since(p, start);
}

bool scalar_load_from_vtcm(const struct probe *p) {
    hvx_store(p->vtcm, splat_u32(chip_address(p->vtcm)));
    return chase(p, p->vtcm);
}

/* Round as many lines as the argument says, which must be no multiple of the step. */
bool load_from_lines(const struct probe *p) {
    enum { STEP = 37 };
    const uint32_t lines = p->argument;
    uint8_t *memory = malloc((lines + 1) * LINE), *first = memory + -(uintptr_t)memory % LINE;
    if (!memory)
        return false;
    for (uint32_t i = 0, at = 0, next; i < lines; i++, at = next) {
        next = (at + STEP) % lines;
        *(uint8_t **)(first + at * LINE) = first + next * LINE;
    }
    chase(p, first);
    free(memory);
    return true;
}

bool scatter_of_64_lanes(const struct probe *p) {
    const HVX_Vector offsets = Q6_Vw_vadd_VwVw(
        Q6_Vw_vmpyi_VwRub(Q6_Vw_vmpyie_VwVuh(splat_u32(0x10001), word_ramp()), 0x84848484), splat_u32(2 << 16));
    const uint64_t start = read_cycles();
    NO_UNROLL for (uint32_t i = 0; i < p->turns; i++)
        Q6_vscatter_RMVhV(chip_address(p->vtcm), 2 * TILE_BYTES + VECTOR_BYTES - 1, offsets, offsets);
    hvx_await_scattered(p->findings);
    return found_since(p, start);
}

bool locked_load_and_store(const struct probe *p) {
    static uint32_t word;
    TIME_LOOP(p, "{ r28 = memw_locked(%1) }\n{ memw_locked(%1,p0) = r28 }\n{ nop\n nop }", &word, "r28", "p0");
    return true;
}

NEVER_INLINE float nothing(float x) { return x; }

bool empty_call(const struct probe *p) { return time_calls(p, nothing); }

bool system_call(const struct probe *p) {
    int (*volatile function)(unsigned) = qurt_thread_get_priority;
    const unsigned thread = qurt_thread_get_id();
    const uint64_t start = read_cycles();
    NO_UNROLL for (uint32_t i = 0; i < p->turns; i++)
        function(thread);
    return found_since(p, start);
}

/* Of as many bytes as the argument says. */
bool copy_in_cache(const struct probe *p) {
    static _Alignas(LINE) uint8_t from[8192], to[8192];
    void *(*volatile function)(void *, const void *, size_t) = memcpy;
    const uint64_t start = read_cycles();
    NO_UNROLL for (uint32_t i = 0; i < p->turns; i++)
        function(to, from, p->argument);
    return found_since(p, start);
}

struct relay {
    const struct probe *probe;
    atomic_uint round, woken;
    _Atomic uint32_t since, cycles;
};

static void wake_or_sleep(void *argument, struct worker *worker) {
    struct relay *r = argument;
    for (uint32_t i = 0; i < r->probe->turns; i++) {
        if (worker->index) {
            while (atomic_load(&r->round) == i)
                qurt_futex_wait(&r->round, (int)i);
            const uint32_t now = (uint32_t)read_cycles();
            r->cycles = r->cycles + now - r->since;
            atomic_store(&r->woken, i + 1);
            continue;
        }
        qurt_sleep(200);
        atomic_store(&r->round, i + 1);
        r->since = (uint32_t)read_cycles();
        qurt_futex_wake(&r->round, 1);
        while (atomic_load(&r->woken) == i)
            spin_pause();
    }
}

bool wake_of_a_sleeper(const struct probe *p) {
    struct relay relay = {.probe = p};
    if (p->op->pool->size < 2)
        return false;
    pool_run(p->op->pool, 2, wake_or_sleep, &relay);
    return found(p, relay.cycles);
}

/* The timer has 19.2 MHz. */
bool tick_of_the_timer(const struct probe *p) {
    const uint64_t first = read_timer(), start = read_cycles();
    while (read_timer() - first < p->turns)
        continue;
    return found_since(p, start);
}

bool fetch_of_32_kib(const struct probe *p) {
    enum { BYTES = 32768 };
    const uint64_t start = read_cycles();
    for (uint32_t i = 0; i < p->turns; i++) {
        dma_wait(&p->worker->dma, p->worker->dma.started - 8);
        dma_fetch(&p->worker->dma, p->vtcm + i % 16 * BYTES, p->op->src[0]->data + i * BYTES, dma_run(BYTES));
    }
    dma_drain(&p->worker->dma);
    return found_since(p, start);
}

/* Zeros: a bias, and then two runs that cross no page. Returns those. */
static uint8_t *clear_runs(const struct probe *p) {
    uint8_t *runs = p->vtcm + RUN_BYTES + -chip_address(p->vtcm) % RUN_BYTES;
    panel_fill(p->vtcm, 4 * HMX_BIAS_BYTES / 4, Q6_V_vzero());
    panel_fill(runs, 2 * RUN_BYTES / 4, Q6_V_vzero());
    return runs;
}

/* With as many tiles in a run as the argument says. */
static bool time_runs(const struct probe *p, enum hmx_kind kind) {
    const uint8_t *runs = clear_runs(p);
    const struct hmx_job job = {.kind = kind,
                                .activations = runs,
                                .weights = runs,
                                .bias = p->vtcm,
                                .out = p->vtcm + TILE_BYTES,
                                .rows = p->turns,
                                .columns = 1,
                                .depth = p->argument};
    const uint64_t start = read_cycles();
    hmx_wait(p->op->hmx, hmx_submit(p->op->hmx, &job));
    return found_since(p, start);
}

bool run_in_fp16(const struct probe *p) { return hmx_is_usable(p->op) && time_runs(p, HMX_PLAIN); }
bool run_in_integers(const struct probe *p) { return integer_hmx_is_usable(p->op) && time_runs(p, HMX_THREE_BYTES); }

/* In a turn, each worker keeps HVX and its DMA busy in VTCM, and gives HMX a run if it has none there. */
enum { VECTORS_IN_A_TURN = 256, COPIED = 2 * RUN_BYTES, OWN_BYTES = 2 * COPIED + 2 * TILE_BYTES };

struct crowd {
    const struct probe *probe;
    uint8_t *runs;
    bool with_hmx;
};

static void crowd_vtcm(void *argument, struct worker *worker) {
    const struct crowd *c = argument;
    uint8_t *own = c->runs + COPIED + worker->index * OWN_BYTES, *vectors = own + 2 * COPIED;
    const struct hmx_job job = {.activations = c->runs,
                                .weights = c->runs,
                                .bias = c->probe->vtcm,
                                .out = vectors + TILE_BYTES,
                                .rows = 1,
                                .columns = 1,
                                .depth = HMX_LONGEST_RUN};
    hvx_store(vectors, Q6_V_vzero());
    hmx_ticket ticket = event_count(&worker->hmx->finished);
    for (uint32_t i = 0; i < c->probe->turns; i++) {
        if (c->with_hmx && hmx_has_finished(worker->hmx, ticket))
            ticket = hmx_submit(worker->hmx, &job);
        const dma_ticket copied = worker->dma.started;
        dma_fetch(&worker->dma, own + i % 2 * COPIED, chip_address(c->runs),
                  (struct dma_shape){COPIED / 4, 4, COPIED / 4, COPIED / 4});
        __asm__ volatile("v0 = vmem(%1 + #0)\nloop0(.Lturn%=, %0)\n.Lturn%=:\n"
                         "{ v0 = vmem(%1 + #0)\n vmem(%1 + #1) = v0 }:endloop0"
                         :
                         : "r"(VECTORS_IN_A_TURN), "r"(vectors)
                         : "lc0", "sa0", "v0", "memory");
        dma_wait(&worker->dma, copied);
    }
    hmx_wait(worker->hmx, ticket);
}

/* This finds the cycles for each 64 KiB of a turn. */
bool traffic_in_vtcm(const struct probe *p) {
    const uint32_t workers = p->op->pool->size;
    if (p->vtcm_bytes < (workers + 2) * OWN_BYTES)
        return false;
    struct crowd crowd = {p, clear_runs(p), hmx_is_usable(p->op)};
    const hmx_ticket before = event_count(&p->op->hmx->finished);
    const uint64_t start = read_cycles();
    pool_run(p->op->pool, workers, crowd_vtcm, &crowd);
    const uint32_t cycles = (uint32_t)(read_cycles() - start), runs = event_count(&p->op->hmx->finished) - before;
    const uint32_t one_way = workers * p->turns * (VECTORS_IN_A_TURN * VECTOR_BYTES + COPIED) + runs * RUN_BYTES;
    return found(p, cycles * p->turns / (2 * one_way >> 16));
}
