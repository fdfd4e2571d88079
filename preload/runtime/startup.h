/* The library starts in its constructor or in the first malloc, whichever comes first. Both come
 * before any second thread or dlopen, since those allocate, unless the program has a malloc of its
 * own. */
#ifndef HEAPPROF_RUNTIME_STARTUP_H
#define HEAPPROF_RUNTIME_STARTUP_H

#include "base/compiler.h"
#include "bind/next.h"

#include <stdatomic.h>
#include <stdbool.h>

enum startup_state {
    STARTUP_NOT_BEGUN,
    STARTUP_BEGUN,
    STARTUP_DECLINED, /* we only forward */
    STARTUP_DONE,
};

extern HIDDEN _Atomic enum startup_state startup_state;

/* The functions that the wrappers forward to. Until start-up has looked them up, the allocating
 * ones fail. Only the look-up itself can see that, since a thread's first allocation takes the slow
 * path, which starts the library. */
extern HIDDEN struct next_functions next;

static inline enum startup_state startup_progress(void) {
    /* Pairs with the release in `advance`. */
    return atomic_load_explicit(&startup_state, memory_order_acquire);
}

bool startup_run(void);
/* For a library that is attached, and has a start-up of its own. */
void startup_skip(void);

/* Starts the library if need be, and returns whether we may sample and dump. */
static inline bool startup_ensure(void) {
    return LIKELY(startup_progress() == STARTUP_DONE) || startup_run();
}

#endif
