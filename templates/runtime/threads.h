/* Threads, and the two ways in which they wait for each other. */
#pragma once

#include <stdatomic.h>

#include "base.h"

struct thread {
    unsigned id;
    void *stack; /* Null unless the thread runs. */
    void (*entry)(void *);
    void *argument;
};

/* `build` checks that every kernel fits. */
enum { STACK_BYTES = 192 * 1024 };

/* A thread's priority is its starter's, raised by its urgency. That of the thread that takes VTCM is llama.cpp's. */
enum { READER_URGENCY = 10 };
MUST_USE bool thread_start(struct thread *, const char *name, int urgency, void (*entry)(void *), void *argument);
void thread_join(struct thread *);

/* A counter that threads wait on. They spin first, since the next step is usually near. */
struct event {
    _Alignas(64) atomic_uint count;
    atomic_uint sleepers;
};

static inline uint32_t event_count(struct event *e) { return atomic_load(&e->count); }

static inline void event_wake(struct event *e) {
    if (__builtin_expect(atomic_load(&e->sleepers), 0))
        qurt_futex_wake(&e->count, HTP_OP_MAX_NTHREADS);
}

static inline void event_signal(struct event *e) {
    atomic_fetch_add(&e->count, 1);
    event_wake(e);
}

/* Quicker, for an event that only one thread signals. */
static inline void event_advance_to(struct event *e, uint32_t count) {
    atomic_store(&e->count, count);
    event_wake(e);
}

/* Returns once the count has reached `target`. Counts may wrap. */
void event_wait(struct event *, uint32_t target);

/* Between ops. Before it sleeps, it leaves its HVX unit to other clients. The next vector instruction takes one again. */
void event_wait_idle(struct event *, uint32_t target);

/* Taken in turn, by ticket. */
struct lock {
    atomic_uint tickets;
    struct event served;
};

static inline void lock_take(struct lock *l) { event_wait(&l->served, atomic_fetch_add(&l->tickets, 1)); }
static inline void lock_give(struct lock *l) { event_signal(&l->served); }
