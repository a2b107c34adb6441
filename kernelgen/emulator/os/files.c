/* The buffers that the host shares, and the library's mappings of them. */
#include <pthread.h>
#include <unistd.h>

#include "chip.h"
#include "os.h"
#include "space.h"

enum { MAX_FILES = 1024 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct file {
    uint32_t host_fd;
    int fd;
    uint64_t bytes, view; /* No bytes: a free slot. */
} files[MAX_FILES];
static atomic_uint mappings_made;

static struct file *find(uint32_t host_fd) {
    for (struct file *f = files; f < files + MAX_FILES; f++)
        if (f->bytes && f->host_fd == host_fd)
            return f;
    return NULL;
}

void files_add(uint32_t host_fd, int fd, uint64_t bytes) {
    files_remove(host_fd);
    pthread_mutex_lock(&lock);
    struct file *f = files;
    while (f->bytes)
        if (++f == files + MAX_FILES)
            fault("the host shares more than %d buffers", MAX_FILES);
    *f = (struct file){host_fd, fd, bytes, 0};
    pthread_mutex_unlock(&lock);
}

void files_remove(uint32_t host_fd) {
    pthread_mutex_lock(&lock);
    struct file *f = find(host_fd);
    if (f) {
        if (f->view)
            space_unmap(f->view);
        close(f->fd);
        f->bytes = 0;
    }
    pthread_mutex_unlock(&lock);
}

unsigned files_mappings_made(void) { return mappings_made; }

void *files_view(uint32_t host_fd, uint64_t offset, uint64_t bytes) {
    pthread_mutex_lock(&lock);
    struct file *f = find(host_fd);
    if (f && !f->view && (f->view = space_map(f->bytes, f->fd, false)))
        peers_note_mapping(f->view, f->bytes, f->fd, f->bytes);
    void *view = f && f->view && offset + bytes <= f->bytes ? space_pointer(f->view + offset) : NULL;
    pthread_mutex_unlock(&lock);
    return view;
}

static uint64_t map(int host_fd, uint64_t bytes, bool wide) {
    pthread_mutex_lock(&lock);
    const struct file *f = find((uint32_t)host_fd);
    uint64_t address = f && bytes <= f->bytes && !disturbed(FAIL_MAPPING) ? space_map(bytes, f->fd, wide) : 0;
    if (address)
        peers_note_mapping(address, bytes, f->fd, f->bytes);
    pthread_mutex_unlock(&lock);
    mappings_made += address != 0;
    return address;
}

void *HAP_mmap2(void *hint, size_t bytes, int protection, int flags, int fd, long offset) {
    (void)hint, (void)protection, (void)flags;
    uint64_t address = offset ? 0 : map(fd, bytes, false);
    return address ? space_pointer(address) : HAP_MAP_FAILED;
}

int HAP_munmap2(void *address, size_t bytes) {
    (void)bytes;
    return space_unmap(space_address(address)) ? AEE_SUCCESS : AEE_EFAILED;
}

void *HAP_mmap(void *hint, int bytes, int protection, int flags, int fd, long offset) {
    return HAP_mmap2(hint, (size_t)bytes, protection, flags, fd, offset);
}

int HAP_munmap(void *address, int bytes) { return HAP_munmap2(address, (size_t)bytes); }

int HAP_mem_request(struct hap_mem_request *request) {
    if (request->id == HAP_MEM_UNMAP)
        return space_unmap(request->unmap.address) ? AEE_SUCCESS : AEE_EFAILED;
    if (request->id != HAP_MEM_MAP)
        return AEE_EUNSUPPORTED;
    request->map.address = map(request->map.fd, request->map.bytes, request->map.flags & HAP_MAP_EXTENDED);
    return request->map.address ? AEE_SUCCESS : AEE_EFAILED;
}
