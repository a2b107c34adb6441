#define _GNU_SOURCE
#include "devices.h"

#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static struct device devices[MAX_DOMAINS];
static pthread_mutex_t starting = PTHREAD_MUTEX_INITIALIZER;

char *device_argument(unsigned i) {
    char name[32];
    snprintf(name, sizeof name, "KERNELGEN_DEVICE_%u", i);
    return getenv(name);
}

static void start(struct device *device) {
    int pairs[2][2];
    char ends[2][16], *command[N_ARGUMENTS + 3] = {device_argument(ARGUMENT_PROGRAM), ends[0], ends[1]};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (unsigned i = ARGUMENT_LIBRARY; i < N_ARGUMENTS; i++)
        command[i + 2] = device_argument(i);
    for (int i = 0; i < 2; i++) {
        if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pairs[i]))
            pairs[i][0] = pairs[i][1] = -1;
        snprintf(ends[i], sizeof ends[i], "%d", pairs[i][1]);
        posix_spawn_file_actions_adddup2(&actions, pairs[i][1], pairs[i][1]); /* Keeps it open. */
    }
    *device = (struct device){PTHREAD_MUTEX_INITIALIZER, 0, pairs[0][0], pairs[1][0], 0};
    if (!command[0] || posix_spawn(&device->process, command[0], &actions, NULL, command, environ)) {
        fputs("kernelgen: the loopback driver cannot start a device. Run the tool with `kernelgen llama`.\n", stderr);
        device_end(device);
    }
    posix_spawn_file_actions_destroy(&actions);
    close(pairs[0][1]);
    close(pairs[1][1]);
}

struct device *device_of(uint64_t domain) {
    if (domain >= MAX_DOMAINS)
        return NULL;
    pthread_mutex_lock(&starting);
    if (!devices[domain].process)
        start(&devices[domain]);
    pthread_mutex_unlock(&starting);
    return devices[domain].process ? &devices[domain] : NULL;
}

void device_end(struct device *device) {
    close(device->calls);
    close(device->packets);
    if (device->process)
        waitpid(device->process, NULL, 0);
    device->process = 0;
}

bool device_call(struct device *device, struct link_header *header, void *payload, int fd) {
    if (!device)
        return false;
    pthread_mutex_lock(&device->calling);
    bool answered =
        link_send(device->calls, *header, payload, fd) && link_receive(device->calls, header, payload, NULL);
    pthread_mutex_unlock(&device->calling);
    return answered;
}
