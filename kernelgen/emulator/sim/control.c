/* Jumps, loops and clocks. */
#include "chip.h"
#include "machine.h"
#include "os.h"

HANDLER(jump) { jump_to(t, SOURCE(0)); }

HANDLER(call) {
    set_register(t, LR, RETURN_ADDRESSES + (uint32_t)(t->packet + 1 - program.packets));
    jump_to(t, SOURCE(0));
}

HANDLER(loop) {
    unsigned level = s->detail != NULL;
    t->loops[level].start = packet_at(SOURCE(0));
    t->loops[level].count = SOURCE(1);
}

/* The longest pause waits for another device, which has a clock of its own. So the look at its fence
 * is taken back, and a group takes as long as its slowest device. */
static void await_peer(struct thread *t) {
    static double waited;
    t->time = t->synced_at;
    tally.packets = t->synced_packets;
    if ((waited += peers_pause()) >= 1)
        t->time += timing.core_mhz * 1e6, waited = 0;
}

HANDLER(spin) {
    if (SOURCE(0) == 255 && chip.strict) {
        await_peer(t);
        return;
    }
    t->time += SOURCE(0);
    t->idle += SOURCE(0) + 8 * timing.packet_cycles; /* With the loop round it. */
}

HANDLER(cycles) { set_target(t, s, (uint64_t)t->time); }
HANDLER(timer) { set_target(t, s, (uint64_t)(t->time * 19.2 / timing.core_mhz)); }
HANDLER(phase) { peers_begin_phase(SOURCE(0), SOURCE(1), SOURCE(2)); }
HANDLER(nothing) {}

const struct form control_forms[] = {
    {"jump(R)", jump, NULL},
    {"call(R)", call, NULL},
    {"loop0(R,R)", loop, NULL},
    {"loop1(R,R)", loop, "outer"},
    {"pause(R)", spin, NULL},
    {"D=c15:14", cycles, NULL},
    {"D=c31:30", timer, NULL},
    {"group_phase(R,R,R)", phase, NULL},
    {"barrier", nothing, NULL},
    {"syncht", nothing, NULL},
    {"release(R):at", nothing, NULL},
    {NULL, NULL, NULL},
};
