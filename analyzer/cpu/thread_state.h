/* What a thread is doing, by the system call that it waits in. */
#ifndef HEAPPROF_CPU_THREAD_STATE_H
#define HEAPPROF_CPU_THREAD_STATE_H

#include "model/profile.h"

enum thread_state {
    STATE_RUNNING,
    STATE_LOCK,
    STATE_IO,
    STATE_SLEEP,
    STATE_FUTEX, /* or a call that was restarted: only the names in its stack can tell */
};

#define THREAD_STATE_ARGUMENTS 6

/* `call` is -1 for a thread that waits outside any call, as for a page from disk. */
enum thread_state thread_state_of_call(int64_t call,
                                       const uint64_t arguments[THREAD_STATE_ARGUMENTS]);
/* Decides a STATE_FUTEX. `stack` has indexes of the profile's locations, innermost first. */
enum thread_state thread_state_of_futex(const struct profile *profile, const uint32_t *stack,
                                        uint32_t depth);
const char *thread_state_name(enum thread_state state);

#endif
