/* A stand-in for the SDK's header. */
#pragma once

#include "remote.h"

static domain supported_domains[] = {{3}, {4}};
