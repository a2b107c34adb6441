#include "dma_engine.h"

#include <string.h>

#include "chip.h"
#include "shadow.h"
#include "space.h"

enum { TYPE_2D_16 = 0, TYPE_2D_24 = 9, TYPE_2D_40 = 10 };
#define DONE (1u << 31)
#define LOW_24 0xFFFFFFu

void (*_Atomic dma_on_ddr_write)(const struct transfer *);
atomic_uint dma_ddr_writes_in_flight;

/* The layouts are in docs/hardware.md. */
static struct transfer decode(uint32_t address) {
    if (address % 16 || !space_holds(address, 16))
        fault("a DMA descriptor at 0x%x is misaligned or outside the chip's memory", address);
    const uint32_t *word = space_pointer(address);
    struct transfer t = {.source = word[2], .target = word[3], .rows = 1, .descriptor = address};
    if (word[1] & DONE)
        fault("a DMA descriptor was linked with its done bit set");
    if ((word[1] >> 24 & 3) == 0) {
        t.row_bytes = word[1] & LOW_24;
        return t;
    }
    unsigned type = word[4] & 0xFF;
    if (type == TYPE_2D_16) {
        t.row_bytes = word[5] & 0xFFFF;
        t.rows = word[5] >> 16;
        t.source_stride = word[6] & 0xFFFF;
        t.target_stride = word[6] >> 16;
        return t;
    }
    if (!(type == TYPE_2D_24 && chip.arch >= 75) && !(type == TYPE_2D_40 && chip.arch >= 81))
        fault("v%u has no DMA descriptor of type %u", chip.arch, type);
    if (type == TYPE_2D_40) {
        t.source |= (uint64_t)(word[4] >> 8 & 0xFF) << 32;
        t.target |= (uint64_t)(word[4] >> 16 & 0xFF) << 32;
    }
    t.row_bytes = word[5] & LOW_24;
    t.rows = word[5] >> 24 | (word[6] & 0xFF) << 8;
    t.source_stride = word[6] >> 8;
    t.target_stride = word[1] & LOW_24;
    return t;
}

static void check_side(const struct transfer *t, uint64_t start, uint32_t stride, const char *side) {
    if (!space_holds(start, (uint64_t)(t->rows - 1) * stride + t->row_bytes))
        fault("a DMA's %s at 0x%llx (%u rows of %u bytes, %u apart) is outside mapped memory",
              side, (unsigned long long)start, t->rows, t->row_bytes, stride);
    if (chip.strict && t->rows > 1 && stride < t->row_bytes)
        fault("a DMA's %s has rows of %u bytes with a stride of %u", side, t->row_bytes, stride);
}

struct area {
    uint64_t start, stride, rows, bytes;
};

static struct area source_of(const struct transfer *t) {
    return (struct area){t->source, t->rows > 1 ? t->source_stride : t->row_bytes, t->rows, t->row_bytes};
}

static struct area target_of(const struct transfer *t) {
    return (struct area){t->target, t->rows > 1 ? t->target_stride : t->row_bytes, t->rows, t->row_bytes};
}

static uint64_t end_of(struct area a) { return a.start + (a.rows - 1) * a.stride + a.bytes; }

static bool overlap(struct area a, struct area b) {
    if (a.start >= end_of(b) || b.start >= end_of(a))
        return false;
    for (uint64_t row = 0, at = a.start; row < a.rows; row++, at += a.stride) {
        const uint64_t first_to_end_later = at < b.start + b.bytes ? 0 : (at - b.start - b.bytes) / b.stride + 1;
        if (first_to_end_later < b.rows && b.start + first_to_end_later * b.stride < at + a.bytes)
            return true;
    }
    return false;
}

/* The chip works on several descriptors at once. Only their done bits come in order. Two may write the same DDR, as for
 * an index that `set_rows` is given twice, where ggml names no winner either. */
static void check_independent(struct dma_engine *engine, const struct transfer *t) {
    for (uint32_t n = engine->finished; n != engine->started; n++) {
        const struct transfer *earlier = dma_engine_transfer(engine, n);
        const char *clash = NULL;
        if (overlap(source_of(t), target_of(earlier)))
            clash = "reads the target";
        else if (overlap(target_of(t), source_of(earlier)))
            clash = "writes the source";
        else if (in_vtcm(t->target) && overlap(target_of(t), target_of(earlier)))
            clash = "writes the target";
        if (clash)
            fault("a DMA %s of an earlier one before the wait (0x%llx to 0x%llx, %u rows of %u bytes)",
                  clash, (unsigned long long)t->source, (unsigned long long)t->target, t->rows, t->row_bytes);
    }
}

static void watch(const struct transfer *t, int change) {
    for (uint64_t row = 0; row < t->rows; row++) {
        shadow_dma_source(t->source + row * t->source_stride, t->row_bytes, change);
        shadow_dma_target(t->target + row * t->target_stride, t->row_bytes, change);
    }
}

static void move(const struct transfer *t) {
    for (uint64_t row = 0; row < t->rows; row++)
        memmove(space_pointer(t->target + row * t->target_stride), space_pointer(t->source + row * t->source_stride),
                t->row_bytes);
}

static bool is_unordered(void) { return chip.strict && !has_quirk(ORDERED_DMA); }

static void start(struct dma_engine *engine, uint32_t descriptor) {
    if (engine->started - engine->finished == DMA_ENGINE_DEPTH) {
        if (chip.strict)
            fault("more than %d DMA descriptors are in flight", DMA_ENGINE_DEPTH);
        dma_engine_finish(engine);
    }
    struct transfer t = decode(descriptor);
    if (t.rows && t.row_bytes) {
        check_side(&t, t.source, t.source_stride, "source");
        check_side(&t, t.target, t.target_stride, "target");
        if (is_unordered())
            check_independent(engine, &t);
    } else if (chip.strict) {
        fault("an empty DMA transfer has no documented meaning");
    }
    watch(&t, +1);
    dma_ddr_writes_in_flight += !in_vtcm(t.target);
    if (dma_on_ddr_write && !in_vtcm(t.target))
        dma_on_ddr_write(&t);
    if (has_quirk(ORDERED_DMA))
        watch(&t, -1);
    if (!is_unordered())
        move(&t);
    uint64_t bytes = (uint64_t)t.rows * t.row_bytes;
    count(&counters.dma_bytes, bytes);
    count(&counters.ddr_bytes, bytes * (!in_vtcm(t.source) + !in_vtcm(t.target)));
    *dma_engine_transfer(engine, engine->started++) = t;
}

void dma_engine_link(struct dma_engine *engine, uint32_t tail, uint32_t next) {
    if (chip.strict && dma_engine_busy(engine) && dma_engine_transfer(engine, engine->started - 1)->descriptor != tail)
        fault("dmlink does not name the last descriptor of this thread's chain");
    if (tail && tail != next)
        *(uint32_t *)space_pointer(tail) = next;
    for (; next; next = *(const uint32_t *)space_pointer(next))
        start(engine, next);
}

void dma_engine_finish(struct dma_engine *engine) {
    const struct transfer *t = dma_engine_transfer(engine, engine->finished++);
    if (is_unordered()) {
        watch(t, -1);
        move(t);
    }
    dma_ddr_writes_in_flight -= !in_vtcm(t->target);
    ((uint32_t *)space_pointer(t->descriptor))[1] |= DONE;
    if (has_quirk(EARLY_DONE_BITS))
        ((uint32_t *)space_pointer(dma_engine_transfer(engine, engine->started - 1)->descriptor))[1] |= DONE;
}
