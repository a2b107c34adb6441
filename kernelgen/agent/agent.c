/* The agent runs on a device, and carries a host's calls from its standard streams to FastRPC.
 * kernelgen/run/agent_link.py is the other end. It keeps to the C functions that glibc and Android lay out alike. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "fastrpc.h"

enum { MAX_SHARED = 16, MAX_MESSAGE = 1024, BEAT_US = 500 * 1000 };

/* Every request is answered. A failure's payload is its cause, as text. */
enum kind {
    OPEN,    /* payload: the library's name. Answers with the queue's id. */
    INVOKE,  /* number: a method; value: the bytes of its result; payload: its arguments. Answers with its error. */
    SHARE,   /* number: how it is mapped; value: bytes. Answers with its fd. */
    UNSHARE, /* number: an fd */
    PUT,     /* number: an fd; value: an offset; payload: what goes there */
    GET,     /* number: an fd; value: an offset, and bytes in its upper half */
    BATCH,   /* number: the fd of the block; value: its bytes; payload: the request. Answers with the response. */
    ANSWER,
    FAILURE,
    BUSY,
};

struct header {
    uint32_t kind, number;
    uint64_t value;
    uint32_t bytes, unused;
};

static struct shared {
    uint8_t *base;
    size_t bytes;
    int fd;
} shared[MAX_SHARED];

static struct rpc_session session;
static pthread_mutex_t sending = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool is_busy;
static int to_host;

static bool receive(void *data, size_t bytes) {
    for (ssize_t done; bytes; data = (char *)data + done, bytes -= (size_t)done) {
        if ((done = read(STDIN_FILENO, data, bytes)) <= 0)
            return false;
    }
    return true;
}

static void write_all(const void *data, size_t bytes) {
    for (ssize_t done; bytes; data = (const char *)data + done, bytes -= (size_t)done) {
        if ((done = write(to_host, data, bytes)) <= 0)
            _exit(1);
    }
}

static void reply(enum kind kind, uint64_t value, const void *payload, size_t bytes) {
    pthread_mutex_lock(&sending);
    write_all(&(struct header){kind, 0, value, (uint32_t)bytes, 0}, sizeof(struct header));
    write_all(payload, bytes);
    pthread_mutex_unlock(&sending);
}

static void fail(const char *what, int error) {
    char text[256];
    snprintf(text, sizeof text, error ? "%s: error 0x%x" : "%s", what, error);
    reply(FAILURE, 0, text, strlen(text));
}

/* From these the host tells a slow DSP from a lost connection. And if the host has gone, they end this process. */
static void *beat(void *unused) {
    for (;; usleep(BEAT_US)) {
        if (atomic_load(&is_busy))
            reply(BUSY, 0, NULL, 0);
    }
    return unused;
}

static struct shared *find_shared(uint32_t fd, uint64_t end) {
    for (struct shared *memory = shared; memory < shared + MAX_SHARED; memory++) {
        if (memory->base && (uint32_t)memory->fd == fd && end <= memory->bytes)
            return memory;
    }
    return NULL;
}

static void share(int mapping, uint64_t bytes) {
    struct shared *memory = shared;
    while (memory < shared + MAX_SHARED && memory->base)
        memory++;
    if (memory == shared + MAX_SHARED || !(memory->base = rpc_allocate(bytes))) {
        fail("the device has not enough shared memory", 0);
        return;
    }
    memory->bytes = bytes, memory->fd = fastrpc.rpcmem_to_fd(memory->base);
    const int error = fastrpc.fastrpc_mmap(session.domain, memory->fd, memory->base, 0, bytes, mapping);
    if (error)
        fail("cannot share memory with the DSP", error);
    else
        reply(ANSWER, (uint64_t)memory->fd, NULL, 0);
}

static void unshare(struct shared *memory) {
    fastrpc.fastrpc_munmap(session.domain, memory->fd, memory->base, memory->bytes);
    fastrpc.rpcmem_free(memory->base);
    memory->base = NULL;
    reply(ANSWER, 0, NULL, 0);
}

static void run_batch(struct shared *block, uint32_t block_bytes, void *message, uint32_t bytes) {
    int error = rpc_send(&session, block->fd, block->base, 0, block_bytes, message, bytes);
    if (error || (error = rpc_receive(&session, message, MAX_MESSAGE, &bytes)))
        fail("the DSP's process has crashed", error);
    else
        reply(ANSWER, 0, message, bytes);
}

/* Returns false once the host has gone, or if it makes no sense. */
static bool serve(const struct header *h) {
    static char message[MAX_MESSAGE + 1], result[MAX_MESSAGE];
    const uint32_t offset = (uint32_t)h->value, wanted = (uint32_t)(h->value >> 32);
    struct shared *memory = find_shared(h->number, (uint64_t)offset + (h->kind == PUT ? h->bytes : wanted));
    if ((h->kind >= UNSHARE && !memory) || (h->kind != PUT && h->bytes > MAX_MESSAGE))
        return false;
    if (!receive(h->kind == PUT ? (char *)memory->base + offset : message, h->bytes))
        return false;
    switch (h->kind) {
    case OPEN: {
        message[h->bytes] = 0;
        const char *cause = rpc_open(&session, 0, message);
        cause ? fail(cause, 0) : reply(ANSWER, session.queue_id, NULL, 0);
        return true;
    }
    case INVOKE:
        if (offset > sizeof result)
            return false;
        reply(ANSWER, (uint32_t)rpc_invoke(&session, h->number, message, h->bytes, result, offset), result, offset);
        return true;
    case SHARE:
        share((int)h->number, h->value);
        return true;
    case UNSHARE:
        unshare(memory);
        return true;
    case PUT:
    case GET:
        reply(ANSWER, 0, memory->base + offset, wanted);
        return true;
    case BATCH:
        run_batch(memory, offset, message, h->bytes);
        return true;
    }
    return false;
}

/* The driver may print, so the host has a stream of its own. The greeting ends what a login script has printed. */
int main(void) {
    static const char greeting[] = "kernelgen agent\n";
    pthread_t beating;
    to_host = dup(STDOUT_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    write_all(greeting, sizeof greeting - 1);
    atomic_store(&is_busy, true);
    pthread_create(&beating, NULL, beat, NULL);
    uint32_t architecture;
    const char *cause = rpc_find_chip(&architecture);
    if (cause) {
        fail(cause, 0);
        _exit(1);
    }
    reply(ANSWER, (uint64_t)getpid() << 32 | architecture, NULL, 0);
    for (struct header h;;) {
        atomic_store(&is_busy, false);
        if (!receive(&h, sizeof h))
            break;
        atomic_store(&is_busy, true);
        if (!serve(&h))
            break;
    }
    _exit(0); /* The driver ends the DSP's process with this one, even if that hangs. */
}
