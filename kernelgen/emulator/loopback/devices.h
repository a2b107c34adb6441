/* The loopback driver stands in for libcdsprpc.so. Each domain that the host opens is a process. */
#pragma once

#include <pthread.h>
#include <sys/types.h>

#include "link.h"

/* An effective domain is a physical one plus this for each further session. */
enum { DOMAINS_PER_SESSION = 16, MAX_DOMAINS = 256 };

struct device {
    pthread_mutex_t calling;
    pid_t process;
    int calls, packets;
    uint64_t handle;
};

/* Starts the process if need be. Null if it cannot. */
struct device *device_of(uint64_t domain);
void device_end(struct device *);

/* Sends a call, and replaces it and its payload with the answer. */
bool device_call(struct device *, struct link_header *, void *payload, int fd);

/* Argument `i` of the device's command, which KERNELGEN_DEVICE_<i> holds. */
enum { ARGUMENT_PROGRAM, ARGUMENT_LIBRARY, ARGUMENT_ARCH, N_ARGUMENTS = 9 };
char *device_argument(unsigned i);
