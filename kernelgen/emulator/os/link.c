#include "link.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

union one_file {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

/* Sends or receives all of `bytes`. A file travels with the first of them. */
static bool transfer(int socket, void *data, size_t bytes, union one_file *file, bool sending) {
    struct iovec rest = {data, bytes};
    while (rest.iov_len) {
        struct msghdr m = {
            .msg_iov = &rest, .msg_iovlen = 1, .msg_control = file, .msg_controllen = file ? sizeof *file : 0};
        ssize_t moved = sending ? sendmsg(socket, &m, MSG_NOSIGNAL) : recvmsg(socket, &m, 0);
        if (moved < 0 && errno == EINTR)
            continue;
        if (moved <= 0)
            return false;
        rest = (struct iovec){(char *)rest.iov_base + moved, rest.iov_len - (size_t)moved};
        file = NULL;
    }
    return true;
}

bool link_send(int socket, struct link_header header, const void *payload, int fd) {
    union one_file file = {.bytes = {0}};
    file.header = (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(&file.header), &fd, sizeof fd);
    return transfer(socket, &header, sizeof header, fd < 0 ? NULL : &file, true) &&
           transfer(socket, (void *)payload, header.bytes, NULL, true);
}

bool link_receive(int socket, struct link_header *header, void *payload, int *fd) {
    union one_file file = {.bytes = {0}};
    if (!transfer(socket, header, sizeof *header, &file, false) || header->bytes > LINK_MAX_BYTES)
        return false;
    if (fd && file.header.cmsg_type == SCM_RIGHTS)
        memcpy(fd, CMSG_DATA(&file.header), sizeof *fd);
    return transfer(socket, payload, header->bytes, NULL, false);
}

bool link_ready(int socket, int timeout_ms) { return poll(&(struct pollfd){socket, POLLIN, 0}, 1, timeout_ms) > 0; }
