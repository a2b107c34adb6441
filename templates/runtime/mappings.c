#include "mappings.h"

#define EACH_SLOT(m, table)                                                                    \
    for (struct mapping *m = (table)->slots; m < (table)->slots + (table)->n_slots; m++)

static bool map(struct mapping *m) {
#if ARCH_WIDE_ADDRESSES
    if (m->extended) {
        struct hap_mem_request request = {
            .id = HAP_MEM_MAP,
            .map = {.bytes = m->bytes, .protection = HAP_PROT_READ | HAP_PROT_NON_SHARED,
                    .flags = HAP_MAP_EXTENDED, .fd = (int32_t)m->fd},
        };
        bool mapped = HAP_mem_request(&request) == 0;
        m->address = request.map.address;
        return mapped;
    }
#endif
    if (m->bytes > HTP_OP_MAX_VMEM_DEFAULT)
        return false;
#if ARCH_HAS_MMAP2
    void *start = HAP_mmap2(NULL, (size_t)m->bytes, HAP_PROT_READ | HAP_PROT_WRITE, 0, (int)m->fd, 0);
#else
    void *start = m->bytes >= HTP_MMAP_MAX_VMEM
                      ? HAP_MAP_FAILED
                      : HAP_mmap(NULL, (int)m->bytes, HAP_PROT_READ | HAP_PROT_WRITE, 0, (int)m->fd, 0);
#endif
    if (!start || start == HAP_MAP_FAILED)
        return false;
    m->address = chip_address(start);
    return true;
}

static void unmap(struct mappings *table, struct mapping *m) {
    if (m->extended) {
#if ARCH_WIDE_ADDRESSES
        HAP_mem_request(&(struct hap_mem_request){.id = HAP_MEM_UNMAP, .unmap = {m->address, m->bytes}});
#endif
    } else {
#if ARCH_HAS_MMAP2
        HAP_munmap2(chip_pointer((uint32_t)m->address), (size_t)m->bytes);
#else
        HAP_munmap(chip_pointer((uint32_t)m->address), (int)m->bytes);
#endif
        table->used -= m->bytes;
    }
    m->bytes = 0;
}

static struct mapping *find(struct mappings *table, uint32_t fd) {
    EACH_SLOT(m, table) {
        if (m->bytes && m->fd == fd)
            return m;
    }
    return NULL;
}

static bool evict_oldest(struct mappings *table) {
    struct mapping *oldest = NULL;
    EACH_SLOT(m, table) {
        if (m->bytes && m->last_batch != table->batch && (!oldest || m->last_batch < oldest->last_batch))
            oldest = m;
    }
    if (oldest)
        unmap(table, oldest);
    return oldest;
}

static struct mapping *free_slot(struct mappings *table) {
    do {
        EACH_SLOT(m, table) {
            if (!m->bytes)
                return m;
        }
        if (table->n_slots < 2 * HTP_OP_MAX_BUFS)
            return &table->slots[table->n_slots++];
    } while (evict_oldest(table));
    return NULL;
}

void mappings_begin_batch(struct mappings *table, const struct htp_buf_desc *buffers, uint32_t n_buffers) {
    table->batch++;
    for (uint32_t i = 0; i < n_buffers; i++) {
        struct mapping *m = find(table, buffers[i].fd);
        if (m && m->bytes < buffers[i].size)
            unmap(table, m);
        else if (m)
            m->last_batch = table->batch;
    }
}

status mappings_get(struct mappings *table, const struct htp_buf_desc *buffer, uint64_t *address) {
    struct mapping *m = find(table, buffer->fd);
    if (m && m->bytes < buffer->size)
        return REFUSE(INVAL_PARAMS, "buffer %u is given with two sizes", (unsigned)buffer->fd);
    if (!m) {
        struct mapping fresh = {.bytes = buffer->size, .last_batch = table->batch, .fd = buffer->fd,
                                .extended = ARCH_WIDE_ADDRESSES && buffer->flags & HTP_BUF_EXTENDED};
        uint64_t cost = fresh.extended ? 0 : fresh.bytes;
        while (table->used + cost > table->budget && evict_oldest(table))
            continue;
        bool mapped = false;
        if (fresh.bytes && (m = free_slot(table))) {
            while (!(mapped = map(&fresh)) && evict_oldest(table))
                continue;
        }
        if (!mapped)
            return REFUSE(INTERNAL_ERR, "cannot map buffer %u of %u KiB", (unsigned)buffer->fd,
                          (unsigned)(buffer->size >> 10));
        table->used += cost;
        *m = fresh;
    }
    *address = m->address;
    return HTP_STATUS_OK;
}

void mappings_drop(struct mappings *table, uint32_t fd) {
    struct mapping *m = find(table, fd);
    if (m)
        unmap(table, m);
}

void mappings_drop_all(struct mappings *table) {
    EACH_SLOT(m, table) {
        if (m->bytes)
            unmap(table, m);
    }
}
