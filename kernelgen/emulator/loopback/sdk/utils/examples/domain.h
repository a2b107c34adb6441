/* A stand-in for the SDK's header. */
#pragma once

typedef struct {
    int id;
} domain;

static domain supported_domains[] = {{3}, {4}};
