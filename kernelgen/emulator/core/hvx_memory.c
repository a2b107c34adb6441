#include "hvx_memory.h"

#include <string.h>

#include "chip.h"
#include "shadow.h"
#include "space.h"

/* The chip ignores the low address bits, and code that was written for it may rely on that. */
static void *aligned(const void *address, const char *access) {
    uintptr_t excess = (uintptr_t)address % sizeof(vector);
    if (excess && chip.strict)
        fault("misaligned vector %s: the address is %u bytes past a multiple of 128", access, (unsigned)excess);
    return (void *)((uintptr_t)address - excess);
}

void hvx_memory_load_unaligned(vector *result, const void *address) {
    shadow_read(space_address(address), sizeof *result, "HVX");
    memcpy(result, address, sizeof *result);
}

void hvx_memory_store_unaligned(void *address, const vector *value) {
    shadow_write(space_address(address), sizeof *value, "HVX");
    memcpy(address, value, sizeof *value);
}

void hvx_memory_load(vector *result, const void *address) {
    hvx_memory_load_unaligned(result, aligned(address, "load"));
}

void hvx_memory_store(void *address, const vector *value, const vector *keep) {
    static const vector none;
    uint8_t *target = aligned(address, "store");
    if (!keep) {
        hvx_memory_store_unaligned(target, value);
    } else if (memcmp(keep, &none, sizeof none)) {
        shadow_write(space_address(target), sizeof *value, "HVX");
        for (int i = 0; i < 128; i++)
            target[i] = keep->ub[i] ? value->ub[i] : target[i];
    }
}

/* The address of lane i, or 0 if the lane is switched off or points past the region. */
static uint32_t lane_address(const struct scattered *s, unsigned i, const char *access) {
    uint32_t offset = s->offset_bytes == 2       ? s->offsets->uh[i]
                      : s->element_bytes == 4 ? s->offsets->uw[i]
                                              : s->offsets[i % 2].uw[i / 2];
    if (!in_vtcm(s->base))
        fault("%s outside VTCM", access);
    if (crosses_a_page(s->base, s->base + s->last))
        fault("a %s's region crosses a boundary of %u KiB", access, page_kib());
    if ((s->keep && !s->keep->ub[i * s->element_bytes]) || offset > (s->last | (s->element_bytes - 1)))
        return 0;
    return (s->base & -s->element_bytes) + offset;
}

void hvx_memory_gather(void *target, struct scattered lanes) {
    vector value = {0}, keep = {0};
    unsigned size = lanes.element_bytes;
    if (!in_vtcm(space_address(target)))
        fault("gather outside VTCM");
    for (unsigned i = 0; i < sizeof value / size; i++) {
        uint32_t address = lane_address(&lanes, i, "gather");
        if (!address)
            continue;
        shadow_read(address, size, "a gather");
        memcpy(&value.ub[i * size], space_pointer(address), size);
        memset(&keep.ub[i * size], 0xFF, size);
    }
    hvx_memory_store(target, &value, &keep);
}

void hvx_memory_scatter(struct scattered lanes, const vector *value) {
    unsigned size = lanes.element_bytes;
    for (unsigned i = 0; i < sizeof *value / size; i++) {
        uint32_t address = lane_address(&lanes, i, "scatter");
        if (!address)
            continue;
        uint32_t word = size == 2 ? value->uh[i] : value->uw[i], earlier = 0;
        if (lanes.adds) {
            shadow_read(address, size, "a scatter");
            memcpy(&earlier, space_pointer(address), size);
        }
        shadow_write(address, size, "a scatter");
        memcpy(space_pointer(address), &(uint32_t){word + earlier}, size);
    }
}
