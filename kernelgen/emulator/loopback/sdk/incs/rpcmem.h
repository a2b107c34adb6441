/* A stand-in for the SDK's header: memory that the host shares with a device. */
#pragma once

#include "remote.h"

enum { RPCMEM_DEFAULT_FLAGS = 1, RPCMEM_HEAP_ID_SYSTEM = 25 };

FASTRPC_API void *rpcmem_alloc(int heap, uint32_t flags, int bytes);
FASTRPC_API void *rpcmem_alloc2(int heap, uint32_t flags, size_t bytes);
FASTRPC_API void rpcmem_free(void *memory);
FASTRPC_API int rpcmem_to_fd(void *memory);
