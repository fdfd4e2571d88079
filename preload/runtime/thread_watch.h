/* Seeing a thread begin and end. It starts in a function of ours, which reports it and jumps to the
 * program's. The destructor of a key reports its end, however that comes. errno is left alone. */
#ifndef HEAPPROF_RUNTIME_THREAD_WATCH_H
#define HEAPPROF_RUNTIME_THREAD_WATCH_H

#include "unwind/unwind.h"

#include <pthread.h>
#include <stdbool.h>

/* What the program wants a new thread to run. */
struct thread_task {
    union {
        void *(*posix)(void *argument);
        int (*iso)(void *argument);
    } routine;
    void *argument;
};

struct thread_launch;

/* Call this once, at start-up. Without it no thread is watched. */
void thread_watch_start(void);

/* Call this before creating a thread. Returns NULL if the thread is not to be watched. Otherwise
 * the result must become the argument of one of the next three functions. */
struct thread_launch *thread_watch_prepare(const pthread_attr_t *attributes,
                                           struct thread_task task,
                                           const struct unwind_registers *caller);
void *thread_watch_run_posix(void *launch);
int thread_watch_run_iso(void *launch);
void thread_watch_abandon(struct thread_launch *launch);

/* Call this before the thread is detached, since its id may be another's afterwards. */
void thread_watch_detach(pthread_t thread);
/* Call this after a join has succeeded, with what changes_last_ticket gave before it. */
void thread_watch_join(pthread_t thread, uint64_t last_ticket);

#endif
