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

/* Stops a thread, and returns for how many nanoseconds, or 0 on failure. Only a tracer of
 * target/pause.h may call this. */
uint64_t glimpse_by_stop(const struct task *task, struct walk *walk);

#endif
