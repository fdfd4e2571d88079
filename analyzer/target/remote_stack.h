/* The stacks of another process's threads, by its files' unwind tables. */
#ifndef HEAPPROF_TARGET_REMOTE_STACK_H
#define HEAPPROF_TARGET_REMOTE_STACK_H

#include "support/memory.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Free `addresses.items`. */
struct remote_stack {
    VECTOR(uint64_t) addresses; /* innermost first; each lies within its frame's instruction */
    bool is_in_handler;         /* a signal has interrupted one of the frames */
    bool is_whole;              /* the tables say that the last frame has no caller */
};

/* Knows the libraries that are loaded now. Returns NULL on failure, and records no error. */
struct remote_unwinder *remote_stack_open(pid_t thread);
void remote_stack_close(struct remote_unwinder *unwinder);

/* The calling thread must be tracing that one, which must be stopped. */
struct remote_stack remote_stack_walk(struct remote_unwinder *unwinder, pid_t thread);

#endif
