/* One NPU, or a group that shares each op by rows: its sessions, its memory and its queue of batches. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

#include "abi.h"
#include "identity.h"

/* One of each is left for a group's fences. */
enum { BATCH_OPS = 511, BATCH_TENSORS = 4095, BATCH_BUFFERS = HTP_OP_MAX_BUFS - 1 };

struct shared_memory {
    uint8_t *base;
    size_t bytes;
    int fd;
};

struct batch {
    const struct htp_buf_desc *buffers;
    const struct htp_tensor *tensors;
    const struct htp_op_desc *ops;
    uint32_t n_buffers, n_tensors, n_ops;
};

extern struct npu {
    pthread_mutex_t lock; /* Held to use any function below, and to look at or change a buffer's layouts. */
    struct grant grant;
    uint32_t architecture, count;
    size_t address_space; /* What one batch may map. */
    bool profiles, fuses, keeps_to_fp16;
} npu;

/* False if there is none, or it cannot be used. */
bool npu_open(void);

bool npu_allocate(struct shared_memory *, size_t bytes);
void npu_free(struct shared_memory *);

/* Waits only if the queue is full. False if this batch or an earlier one is known to have failed. */
bool npu_submit(const struct batch *);

/* Waits for every batch. False if one has failed since the last call. */
bool npu_finish(void);

/* If the NPU profiles: what an op of the last batch took, once that has been answered. */
uint32_t npu_cycles(const struct batch *, uint32_t op);
