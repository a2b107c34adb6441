#include "chip.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { FAULT_EXIT_STATUS = 70 };

struct chip chip;
struct counters counters;
const char *(*fault_place)(void);

void fault(const char *format, ...) {
    char text[512];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    fprintf(stderr, "npu fault: %s%s\n", text, fault_place ? fault_place() : "");
    if (getenv("KERNELGEN_ABORT_ON_FAULT"))
        abort();
    _exit(FAULT_EXIT_STATUS);
}
