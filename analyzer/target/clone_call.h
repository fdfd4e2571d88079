/* Calling a function in a clone whose memory has been copied, and which is about to end anyway.
 * The call cannot reach the process: the clone has no descriptors and no shared memory that it
 * could write to, and may make no system call but those that get and return private memory.
 * Only the pause's tracer may call these. They record no errors. */
#ifndef HEAPPROF_TARGET_CLONE_CALL_H
#define HEAPPROF_TARGET_CLONE_CALL_H

#include "target/clone.h"

#define CLONE_CALL_ARGUMENTS 6

struct clone_caller {
    pid_t pid;
    uint64_t home;    /* the address after a system call's instruction, where each call ends */
    uint64_t scratch; /* a page for the arguments' data; the stack lies under it */
    uint64_t deadline;
    bool has_failed; /* the clone is in the middle of something, so no further call is made */
    bool would_wait; /* it failed because the function found a lock held */
};

/* From here on the clone is killed as the tracer ends. The copy must have its regions. */
struct clone_caller clone_call_begin(const struct clone *clone, const struct still *still);

/* Fails if the function faults, takes too long, or makes a call that is not allowed, as it does to
 * wait for a lock that another thread held when the process was paused. */
bool clone_call(struct clone_caller *caller, uint64_t function,
                const uint64_t arguments[CLONE_CALL_ARGUMENTS], uint64_t *result);

#endif
