/* The host's end of the packet queue. A queue is its device. */
#include <string.h>

#include "devices.h"
#include "dspqueue.h"

enum { MAX_BUFFERS = 64 };

/* The host finds a returned buffer by its pointer, so each file's start is remembered. */
enum { MAX_FD = 4096 };
static char *_Atomic starts[MAX_FD];

static _Thread_local struct link_buffer payload[LINK_MAX_BYTES / sizeof(struct link_buffer)];

AEEResult dspqueue_create(int domain, uint32_t flags, uint32_t request_bytes, uint32_t response_bytes,
                          dspqueue_callback_t on_packet, dspqueue_callback_t on_error, void *state, dspqueue_t *queue) {
    (void)flags, (void)request_bytes, (void)response_bytes, (void)on_error, (void)state;
    *queue = (dspqueue_t)device_of((uint64_t)domain);
    return on_packet ? AEE_EUNSUPPORTED : *queue ? AEE_SUCCESS : AEE_EFAILED;
}

AEEResult dspqueue_close(dspqueue_t queue) { return (void)queue, AEE_SUCCESS; }

AEEResult dspqueue_export(dspqueue_t queue, uint64_t *id) {
    *id = (uintptr_t)queue;
    return AEE_SUCCESS;
}

AEEResult dspqueue_write(dspqueue_t queue, uint32_t flags, uint32_t n_buffers, struct dspqueue_buffer *buffers,
                         uint32_t bytes, const uint8_t *message, uint32_t timeout_us) {
    (void)flags, (void)timeout_us;
    if (n_buffers > MAX_BUFFERS || bytes > LINK_MAX_BYTES / 2)
        return AEE_EBADPARM;
    for (uint32_t i = 0; i < n_buffers; i++) {
        if (buffers[i].fd >= MAX_FD)
            return AEE_EBADPARM;
        starts[buffers[i].fd] = (char *)buffers[i].ptr - buffers[i].offset;
        payload[i] = (struct link_buffer){buffers[i].fd, buffers[i].size, buffers[i].offset, buffers[i].flags};
    }
    memcpy(payload + n_buffers, message, bytes);
    struct link_header header = {
        .kind = LINK_PACKET, .number = n_buffers, .bytes = n_buffers * sizeof *payload + bytes};
    return link_send(((struct device *)queue)->packets, header, payload, -1) ? AEE_SUCCESS : AEE_EFAILED;
}

AEEResult dspqueue_read(dspqueue_t queue, uint32_t *flags, uint32_t max_buffers, uint32_t *n_buffers,
                        struct dspqueue_buffer *buffers, uint32_t max_bytes, uint32_t *bytes, uint8_t *message,
                        uint32_t timeout_us) {
    int socket = ((struct device *)queue)->packets;
    struct link_header header;
    if (!link_ready(socket, timeout_us == DSPQUEUE_TIMEOUT_NONE ? -1 : (int)(timeout_us / 1000)))
        return timeout_us ? AEE_EEXPIRED : AEE_EWOULDBLOCK;
    if (!link_receive(socket, &header, payload, NULL))
        return AEE_EFAILED;
    *flags = 0;
    *n_buffers = header.number;
    *bytes = header.bytes - header.number * (uint32_t)sizeof *payload;
    if (*n_buffers > max_buffers || *bytes > max_bytes)
        return AEE_EBADPARM;
    for (uint32_t i = 0; i < header.number; i++) {
        struct link_buffer b = payload[i];
        buffers[i] = (struct dspqueue_buffer){b.fd, b.bytes, b.offset, b.flags, starts[b.fd % MAX_FD] + b.offset};
    }
    memcpy(message, payload + header.number, *bytes);
    return AEE_SUCCESS;
}

AEEResult dspqueue_read_noblock(dspqueue_t queue, uint32_t *flags, uint32_t max_buffers, uint32_t *n_buffers,
                                struct dspqueue_buffer *buffers, uint32_t max_bytes, uint32_t *bytes,
                                uint8_t *message) {
    return dspqueue_read(queue, flags, max_buffers, n_buffers, buffers, max_bytes, bytes, message, 0);
}
