#include "space.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

#include "chip.h"

#define GIB (1ull << 30)
#define SPACE_BYTES (64 * GIB)
#define GUARD 0x10000ull /* Unmapped bytes between regions; also a multiple of any page size. */
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)

enum { MAX_REGIONS = 1024 };

uint8_t *space_base;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct region {
    uint64_t start, bytes;
} regions[MAX_REGIONS]; /* Sorted by address. */
static unsigned n_regions;

static bool place(uint64_t address, uint64_t bytes, int protection, int fd) {
    int flags = MAP_FIXED | (fd < 0 ? ANONYMOUS : MAP_SHARED);
    return mmap(space_pointer(address), bytes, protection, flags, fd, 0) != MAP_FAILED;
}

void space_init(void) {
    uint8_t *reserved = mmap(NULL, SPACE_BYTES + 4 * GIB, PROT_NONE, ANONYMOUS, -1, 0);
    if (reserved == MAP_FAILED)
        fault("the host refused to reserve the chip's address space");
    space_base = reserved + (-(uintptr_t)reserved & (4 * GIB - 1));
    if (chip.vtcm_bytes > VTCM_WINDOW || !place(VTCM_ADDRESS, VTCM_WINDOW, PROT_READ | PROT_WRITE, -1))
        fault("cannot make %u bytes of VTCM", chip.vtcm_bytes);
}

uint64_t space_map(uint64_t bytes, int fd, bool wide) {
    uint64_t start = wide ? 4 * GIB : 16 * GUARD, limit = wide ? SPACE_BYTES : VTCM_ADDRESS;
    if (bytes == 0 || bytes > limit)
        return 0;
    pthread_mutex_lock(&lock);
    unsigned i = 0;
    for (; i < n_regions && regions[i].start < start + bytes + GUARD; i++) {
        uint64_t after = (regions[i].start + regions[i].bytes + 2 * GUARD - 1) & ~(GUARD - 1);
        start = after > start ? after : start;
    }
    if (n_regions < MAX_REGIONS && start + bytes + GUARD <= limit &&
        place(start, bytes, PROT_READ | PROT_WRITE, fd)) {
        memmove(&regions[i + 1], &regions[i], (n_regions++ - i) * sizeof *regions);
        regions[i] = (struct region){start, bytes};
    } else {
        start = 0;
    }
    pthread_mutex_unlock(&lock);
    return start;
}

bool space_unmap(uint64_t address) {
    bool found = false;
    pthread_mutex_lock(&lock);
    for (unsigned i = 0; i < n_regions && !found; i++) {
        if (regions[i].start != address)
            continue;
        found = place(address, regions[i].bytes, PROT_NONE, -1);
        memmove(&regions[i], &regions[i + 1], (--n_regions - i) * sizeof *regions);
    }
    pthread_mutex_unlock(&lock);
    return found;
}

bool space_holds(uint64_t address, uint64_t bytes) {
    if (in_vtcm(address))
        return address + bytes <= (uint64_t)VTCM_ADDRESS + chip.vtcm_bytes;
    bool held = false;
    pthread_mutex_lock(&lock);
    for (unsigned i = 0; i < n_regions && regions[i].start <= address; i++)
        held = address + bytes <= regions[i].start + regions[i].bytes;
    pthread_mutex_unlock(&lock);
    return held;
}

unsigned space_regions(void) {
    pthread_mutex_lock(&lock);
    unsigned n = n_regions;
    pthread_mutex_unlock(&lock);
    return n;
}
