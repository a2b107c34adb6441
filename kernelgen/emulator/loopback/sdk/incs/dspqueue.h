/* A stand-in for the SDK's header: the host's end of the packet queue. */
#pragma once

#include "AEEStdErr.h"
#include "remote.h"

#define DSPQUEUE_TIMEOUT_NONE 0xFFFFFFFFu
enum { DSPQUEUE_BUFFER_FLAG_FLUSH_SENDER = 0x10, DSPQUEUE_BUFFER_FLAG_INVALIDATE_RECIPIENT = 0x80 };

struct dspqueue_buffer {
    uint32_t fd, size, offset, flags;
    void *ptr;
};

typedef struct dspqueue *dspqueue_t;
typedef void (*dspqueue_callback_t)(dspqueue_t queue, AEEResult error, void *state);

FASTRPC_API AEEResult dspqueue_create(int domain, uint32_t flags, uint32_t request_bytes, uint32_t response_bytes,
                                      dspqueue_callback_t on_packet, dspqueue_callback_t on_error, void *state,
                                      dspqueue_t *queue);
FASTRPC_API AEEResult dspqueue_close(dspqueue_t queue);
FASTRPC_API AEEResult dspqueue_export(dspqueue_t queue, uint64_t *id);
FASTRPC_API AEEResult dspqueue_write(dspqueue_t queue, uint32_t flags, uint32_t n_buffers,
                                     struct dspqueue_buffer *buffers, uint32_t bytes, const uint8_t *message,
                                     uint32_t timeout_us);
FASTRPC_API AEEResult dspqueue_read(dspqueue_t queue, uint32_t *flags, uint32_t max_buffers, uint32_t *n_buffers,
                                    struct dspqueue_buffer *buffers, uint32_t max_bytes, uint32_t *bytes,
                                    uint8_t *message, uint32_t timeout_us);
FASTRPC_API AEEResult dspqueue_read_noblock(dspqueue_t queue, uint32_t *flags, uint32_t max_buffers,
                                            uint32_t *n_buffers, struct dspqueue_buffer *buffers, uint32_t max_bytes,
                                            uint32_t *bytes, uint8_t *message);
