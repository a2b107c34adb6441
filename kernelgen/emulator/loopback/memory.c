/* Shared memory. A private page before each block remembers its file and its size. */
#define _GNU_SOURCE
#include <sys/mman.h>
#include <unistd.h>

#include "AEEStdErr.h"
#include "devices.h"
#include "rpcmem.h"

enum { NOTE_BYTES = 1 << 16 };

struct note {
    int fd;
    size_t bytes;
};

static struct note *note_of(void *memory) { return (struct note *)((char *)memory - NOTE_BYTES); }

void *rpcmem_alloc2(int heap, uint32_t flags, size_t bytes) {
    const int both = PROT_READ | PROT_WRITE;
    (void)heap, (void)flags;
    char *start = mmap(NULL, NOTE_BYTES + bytes, both, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED)
        return NULL;
    char *memory = start + NOTE_BYTES;
    int fd = memfd_create("rpcmem", MFD_CLOEXEC);
    *note_of(memory) = (struct note){fd, bytes};
    if (ftruncate(fd, (off_t)bytes) == 0 && mmap(memory, bytes, both, MAP_SHARED | MAP_FIXED, fd, 0) != MAP_FAILED)
        return memory;
    rpcmem_free(memory);
    return NULL;
}

void *rpcmem_alloc(int heap, uint32_t flags, int bytes) { return rpcmem_alloc2(heap, flags, (size_t)bytes); }
int rpcmem_to_fd(void *memory) { return note_of(memory)->fd; }

void rpcmem_free(void *memory) {
    close(note_of(memory)->fd);
    munmap(note_of(memory), NOTE_BYTES + note_of(memory)->bytes);
}

static int tell(int domain, enum link_kind kind, int fd, size_t bytes) {
    struct link_header header = {.kind = kind, .number = (uint32_t)fd, .value = bytes};
    return device_call(device_of((uint64_t)domain), &header, NULL, kind == LINK_MAP ? fd : -1) ? AEE_SUCCESS
                                                                                               : AEE_EFAILED;
}

int fastrpc_mmap(int domain, int fd, void *address, int offset, size_t bytes, enum fastrpc_map_flags flags) {
    (void)address, (void)flags;
    return offset ? AEE_EBADPARM : tell(domain, LINK_MAP, fd, bytes);
}

int fastrpc_munmap(int domain, int fd, void *address, size_t bytes) {
    return (void)address, tell(domain, LINK_UNMAP, fd, bytes);
}
