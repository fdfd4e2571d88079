/* Noticing a fork where the kernel cannot wipe memory in the child, as under gVisor. A child that
 * was made without fork handlers, or allocates in one that runs before ours, would otherwise go on
 * in its parent's ledger. Lock-free, and safe inside malloc and signal handlers. */
#ifndef HEAPPROF_SAMPLE_FORK_WATCH_H
#define HEAPPROF_SAMPLE_FORK_WATCH_H

#include "base/compiler.h"

#include <stdbool.h>

/* This is set at start-up, if at all. */
extern HIDDEN bool fork_watch_is_needed;

/* Call this at start-up if the kernel does not wipe, and then in each child once its state is
 * wiped.
 */
void fork_watch_begin(void);

enum fork_watch_finding {
    FORK_WATCH_SAME,    /* the state is this process's, or shared with it by a vfork */
    FORK_WATCH_FORKED,  /* only one thread is told this; it must wipe the state */
    FORK_WATCH_UNKNOWN, /* the state must not be used */
};

enum fork_watch_finding fork_watch_check(void);

#endif
