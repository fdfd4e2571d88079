/* The calls that start a thread and give up its stack. Those of ISO C do not go through the others.
 * If they are not glibc's they do, and are only forwarded.
 * A join may be cancelled, so its wrapper holds nothing while it waits. */
#include "ledger/changes.h"
#include "runtime/startup.h"
#include "runtime/thread_watch.h"

#include <pthread.h>
#include <threads.h>

/* libc would allocate for a new thread, and so start the library anyway. The other calls may come
 * before that, and so may any call that start-up itself leads to. */
static const struct next_functions *real(void) {
    if (UNLIKELY(!next.pthread_create)) {
        next_resolve_threads(&next);
    }
    return &next;
}

EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*routine)(void *), void *argument) {
    struct unwind_registers caller = UNWIND_CALLER();
    struct thread_task task = {{.posix = routine}, argument};
    struct thread_launch *launch =
        startup_ensure() ? thread_watch_prepare(attributes, task, &caller) : NULL;
    if (!launch) {
        return real()->pthread_create(thread, attributes, routine, argument);
    }
    int error = real()->pthread_create(thread, attributes, thread_watch_run_posix, launch);
    if (error != 0) {
        thread_watch_abandon(launch);
    }
    return error;
}

EXPORT int thrd_create(thrd_t *thread, thrd_start_t routine, void *argument) {
    struct unwind_registers caller = UNWIND_CALLER();
    struct thread_task task = {{.iso = routine}, argument};
    struct thread_launch *launch =
        startup_ensure() && next.has_glibc_thrd ? thread_watch_prepare(NULL, task, &caller) : NULL;
    if (!launch) {
        return real()->thrd_create(thread, routine, argument);
    }
    int result = real()->thrd_create(thread, thread_watch_run_iso, launch);
    if (result != thrd_success) {
        thread_watch_abandon(launch);
    }
    return result;
}

EXPORT int pthread_detach(pthread_t thread) {
    thread_watch_detach(thread);
    return real()->pthread_detach(thread);
}

EXPORT int thrd_detach(thrd_t thread) {
    if (next.has_glibc_thrd) {
        thread_watch_detach(thread);
    }
    return real()->thrd_detach(thread);
}

#define DEFINE_JOIN(name, has_joined, parameters, arguments)                                       \
    EXPORT int name parameters {                                                                   \
        uint64_t last_ticket = changes_last_ticket();                                              \
        int outcome = real()->name arguments;                                                      \
        if (has_joined) {                                                                          \
            thread_watch_join(thread, last_ticket);                                                \
        }                                                                                          \
        return outcome;                                                                            \
    }

DEFINE_JOIN(pthread_join, outcome == 0, (pthread_t thread, void **result), (thread, result))
DEFINE_JOIN(pthread_tryjoin_np, outcome == 0, (pthread_t thread, void **result), (thread, result))
DEFINE_JOIN(pthread_timedjoin_np, outcome == 0,
            (pthread_t thread, void **result, const struct timespec *deadline),
            (thread, result, deadline))
#if __GLIBC_PREREQ(2, 31)
DEFINE_JOIN(pthread_clockjoin_np, outcome == 0,
            (pthread_t thread, void **result, clockid_t clock, const struct timespec *deadline),
            (thread, result, clock, deadline))
#endif
DEFINE_JOIN(thrd_join, outcome == thrd_success && next.has_glibc_thrd, (thrd_t thread, int *result),
            (thread, result))
