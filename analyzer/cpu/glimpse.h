/* The stack of one thread at this instant. */
#ifndef HEAPPROF_CPU_GLIMPSE_H
#define HEAPPROF_CPU_GLIMPSE_H

#include "cpu/tasks.h"
#include "cpu/thread_state.h"
#include "stacks/walk.h"

enum glimpse {
    GLIMPSE_FAILED, /* the thread has ended, or we may not read it */
    GLIMPSE_RUNNING,
    GLIMPSE_WAITING,
    GLIMPSE_TORN, /* it was waiting, but went on, so the walk may be wrong */
};

/* Reads a thread that waits, without stopping it. */
enum glimpse glimpse_waiting(const struct task *task, enum thread_state *state, struct walk *walk);
/* Fails, with the cause, if glimpse_waiting is allowed for none of the threads. */
bool glimpse_check_access(const struct tasks *tasks);

struct glimpse_stop {
    struct task *task;
    const struct walk *walk;
    bool is_in_call;
    uint64_t length; /* in nanoseconds */
};

typedef VECTOR(struct task *) task_vector;

/* Stops those of the threads that are still running, one at a time and each for a moment, and
 * begins no stop after the deadline. Returns how many stops have failed. `take` runs on another
 * thread, while the caller waits. */
size_t glimpse_by_stops(const task_vector *tasks, uint64_t deadline,
                        void (*take)(void *context, const struct glimpse_stop *stop),
                        void *context);

#endif
