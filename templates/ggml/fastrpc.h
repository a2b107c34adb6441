/* What the ggml backend and the agent use of libcdsprpc.so, which they open at run time. The numbers and layouts are
 * qualcomm/fastrpc's. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { CDSP_DOMAIN = 3, SYSTEM_HEAP = 25, CACHED_MEMORY = 1, MAP_AT_ONCE = 2, MAP_WHEN_ASKED = 3, HAS_EXPIRED = 12 };
enum { CONTROL_LATENCY = 1, GET_DSP_INFO = 2, ATTRIBUTE_ARCHITECTURE = 6 };
enum { ALLOW_UNSIGNED = 2, RESERVE_SESSION = 13, GET_URI = 15 };
enum { FLUSH_SENDER = 0x10, INVALIDATE_RECIPIENT = 0x80 };

struct rpc_capability {
    uint32_t domain, attribute, value;
};

struct rpc_reservation {
    const char *domain_name;
    uint32_t domain_name_length;
    const char *session_name;
    uint32_t session_name_length, domain, session;
};

struct rpc_uri {
    const char *domain_name;
    uint32_t domain_name_length, session;
    const char *module;
    uint32_t module_length;
    char *uri;
    uint32_t uri_length;
};

struct rpc_argument {
    void *data;
    size_t bytes;
};

struct rpc_packet_buffer {
    uint32_t fd, bytes, offset, flags;
    void *data;
};

struct rpc_queue;

/* Each has the name of its symbol. */
#define FASTRPC_FUNCTIONS(F)                                                                                           \
    F(void *, rpcmem_alloc, int heap, uint32_t flags, int bytes)                                                       \
    F(void, rpcmem_free, void *memory)                                                                                 \
    F(int, rpcmem_to_fd, void *memory)                                                                                 \
    F(int, fastrpc_mmap, int domain, int fd, void *memory, int offset, size_t bytes, int flags)                        \
    F(int, fastrpc_munmap, int domain, int fd, void *memory, size_t bytes)                                             \
    F(int, remote_handle_control, uint32_t request, void *data, uint32_t bytes)                                        \
    F(int, remote_session_control, uint32_t request, void *data, uint32_t bytes)                                       \
    F(int, remote_handle64_open, const char *uri, uint64_t *handle)                                                    \
    F(int, remote_handle64_close, uint64_t handle)                                                                     \
    F(int, remote_handle64_control, uint64_t handle, uint32_t request, void *data, uint32_t bytes)                     \
    F(int, remote_handle64_invoke, uint64_t handle, uint32_t scalars, struct rpc_argument *)                           \
    F(int, dspqueue_create, int domain, uint32_t flags, uint32_t request_bytes, uint32_t response_bytes,               \
      void *on_packet, void *on_error, void *state, struct rpc_queue **)                                               \
    F(int, dspqueue_close, struct rpc_queue *)                                                                         \
    F(int, dspqueue_export, struct rpc_queue *, uint64_t *id)                                                          \
    F(int, dspqueue_write, struct rpc_queue *, uint32_t flags, uint32_t n_buffers, struct rpc_packet_buffer *,         \
      uint32_t bytes, const void *message, uint32_t timeout_us)                                                        \
    F(int, dspqueue_read, struct rpc_queue *, uint32_t *flags, uint32_t max_buffers, uint32_t *n_buffers,              \
      struct rpc_packet_buffer *, uint32_t max_bytes, uint32_t *bytes, void *message, uint32_t timeout_us)

#define FASTRPC_POINTER(result, name, ...) result (*name)(__VA_ARGS__);
extern struct fastrpc {
    FASTRPC_FUNCTIONS(FASTRPC_POINTER)
} fastrpc;

/* One library in a process of the DSP, and its queue. */
struct rpc_session {
    int domain;
    uint64_t handle, queue_id;
    struct rpc_queue *queue;
    bool is_open;
};

/* These two return why they could not, or null. The first opens the driver, and gives a number such as 79. */
const char *rpc_find_chip(uint32_t *architecture);
const char *rpc_open(struct rpc_session *, uint32_t npu, const char *library);
void rpc_close(struct rpc_session *);

/* Null if there is not so much. */
void *rpc_allocate(size_t bytes);

/* These return FastRPC's error. A method has at most one buffer each way. */
int rpc_invoke(const struct rpc_session *, uint32_t method, void *in, size_t in_bytes, void *out, size_t out_bytes);
/* A message, with some bytes of shared memory. */
int rpc_send(const struct rpc_session *, int fd, uint8_t *memory, uint32_t offset, uint32_t shared_bytes,
             const void *message, uint32_t bytes);
/* Waits for as long as the DSP's process lives. */
int rpc_receive(const struct rpc_session *, void *message, uint32_t max_bytes, uint32_t *bytes);
