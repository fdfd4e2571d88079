/* Taking a still copy of a process. Free the copy after a failure too. */
#ifndef HEAPPROF_TARGET_STILL_TAKING_H
#define HEAPPROF_TARGET_STILL_TAKING_H

#include "target/still_plan.h"

struct still_limits {
    uint64_t longest_pause; /* nanoseconds, or 0 for no limit */
    /* The caller will need this share of the copy's size again, for its own work. */
    double working_memory;
    enum still_purpose purpose;
};

/* Pauses the process for as short a time as it can. The process goes on whatever becomes of us.
 * Errors name the process. */
bool still_take(struct still *still, pid_t pid, const struct still_limits *limits);

/* Copies a process that the caller is holding still. Any thread may call this. `held` is one of the
 * process's threads that still has its memory. The copy takes `threads` over. */
bool still_take_held(struct still *still, pid_t held, thread_vector threads,
                     const struct still_limits *limits);

#endif
