/* In a library of its own, which does not load if the DSP has no such function. */
#include "probe.h"

__attribute__((visibility("default"))) float expf(float);

bool call_of_expf(const struct probe *p) { return time_calls(p, expf); }
