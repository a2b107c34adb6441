/* A stand-in for the SDK's header: the error codes that llama.cpp's host names. */
#pragma once

typedef int AEEResult;

enum {
    AEE_SUCCESS = 0,
    AEE_EFAILED = 1,
    AEE_ENOMEMORY = 2,
    AEE_EUNABLETOLOAD = 6,
    AEE_EEXPIRED = 12,
    AEE_EBADPARM = 14,
    AEE_EUNSUPPORTED = 20,
    AEE_EUNSUPPORTEDAPI = 108,
    AEE_EWOULDBLOCK = 516,
};
