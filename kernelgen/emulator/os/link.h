/* Messages between a host and the process that stands in for a device. kernelgen/run/link.py is
 * the same in Python. One socket carries calls, and another the queue's packets. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { LINK_MAX_BYTES = 1 << 17 };

enum link_kind {
    LINK_INVOKE,  /* value: handle; number: FastRPC scalars; payload: sizes of all buffers, then the inputs */
    LINK_MAP,     /* value: bytes; number: the host's fd; carries the file */
    LINK_UNMAP,   /* number: the host's fd */
    LINK_PACKET,  /* number: buffers; payload: a link_buffer for each, then the message */
    LINK_COUNTS,  /* answered with JSON */
    LINK_DISTURB, /* number: a disturbance; value: how often */
    LINK_ANSWER,  /* value: handle; number: error; payload: the outputs */
};

/* Bad luck that tests can ask for. */
enum disturbance {
    FAIL_MAPPING,
    FAIL_VTCM,
    FAIL_THREAD,
    FAIL_POWER,
    FAIL_HMX_LOCK,
    WANT_VTCM,
    NEED_CALLBACKS,
    HURRY, /* A wait for another device times out soon. */
    FAIL_DMA,
    N_DISTURBANCES
};

struct link_header {
    uint32_t kind, number;
    uint64_t value;
    uint32_t bytes, unused;
};

struct link_buffer {
    uint32_t fd, bytes, offset, flags;
};

/* `fd` is a file to pass along, or -1. Both return false once the other end has gone. */
bool link_send(int socket, struct link_header, const void *payload, int fd);
bool link_receive(int socket, struct link_header *, void *payload, int *fd);

/* A negative timeout waits for ever. */
bool link_ready(int socket, int timeout_ms);
