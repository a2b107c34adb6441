/* The lines of shared memory that the core reads and writes. They are copies, so that what a device
 * does not flush stays unseen, and what it does not invalidate stays stale. */
#include <string.h>

#include "chip.h"
#include "hexagon_emu.h"
#include "os.h"

enum { WORDS = 32, LINE_BYTES = 4 * WORDS, MAX_LINES = 4096 };

static struct line {
    uint32_t words[WORDS], clean[WORDS], address;
} lines[MAX_LINES];
static unsigned n_lines;

/* A fence's sequence is its first word, so that is read first and written last. */
static void fill(struct line *line) {
    for (int i = 0; i < WORDS; i++)
        line->words[i] = line->clean[i] = atomic_load((atomic_uint *)space_pointer(line->address) + i);
}

static void write_back(const struct line *line) {
    if (memcmp(line->words, line->clean, LINE_BYTES) == 0)
        return;
    peers_check_flushed();
    for (int i = WORDS; i-- > 0;)
        atomic_store((atomic_uint *)space_pointer(line->address) + i, line->words[i]);
}

void *cached_line(uint32_t address) {
    struct line *line = lines;
    while (line < lines + n_lines && line->address != (address & -LINE_BYTES))
        line++;
    if (line == lines + n_lines) {
        if (n_lines++ == MAX_LINES)
            fault("a batch uses more than %d fences", MAX_LINES);
        line->address = address & -LINE_BYTES;
        fill(line);
    }
    return (uint8_t *)line->words + address % LINE_BYTES;
}

void cache_line_sync(volatile void *pointer) {
    struct line *line = &lines[((uintptr_t)pointer - (uintptr_t)lines) / sizeof *lines];
    write_back(line);
    fill(line);
}

/* The library only ever flushes and invalidates all. */
int qurt_mem_cache_clean(uint32_t address, uint32_t bytes, int operation, int cache) {
    (void)address, (void)bytes, (void)operation, (void)cache;
    for (; n_lines; n_lines--)
        if (space_holds(lines[n_lines - 1].address, LINE_BYTES))
            write_back(&lines[n_lines - 1]);
    return 0;
}
