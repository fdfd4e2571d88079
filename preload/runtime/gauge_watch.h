/* Asking jemalloc or tcmalloc for its gauges now and then, so that a scrape finds them in the
 * ledger. The allocator takes each of its locks in turn to answer, so a thread asks only straight
 * after an allocation, and only if its stack shows that it can hold none of them.
 *
 * Signals stay allowed, and the thread stays on its stack. It may wait for a thread that a garbage
 * collector has suspended, and must then be able to answer that collector too.
 *
 * Safe inside malloc and signal handlers. errno is left alone. */
#ifndef HEAPPROF_RUNTIME_GAUGE_WATCH_H
#define HEAPPROF_RUNTIME_GAUGE_WATCH_H

#include "base/compiler.h"
#include "unwind/unwind.h"

#include <stdatomic.h>

/* When a sample should next look whether to ask, on the monotonic clock. */
extern HIDDEN _Atomic uint64_t gauge_watch_due;

/* Call this at start-up, with the malloc that ours hands its calls to. */
void gauge_watch_start(uintptr_t next_malloc);
/* Nothing is asked in a process until this says that its allocator is ready: once the allocator's
 * constructors have run, or in a child its fork handlers. */
void gauge_watch_begin_process(void);
/* Call this instead for each attachment, which may begin in the middle of a fork. */
void gauge_watch_begin_late(void);
/* The allocator's fork handlers hold its locks between these two. */
void gauge_watch_before_fork(void);
void gauge_watch_after_fork_in_parent(void);

void gauge_watch_ask(uint64_t now, const struct unwind_registers *caller);

static inline void gauge_watch_after_sample(uint64_t now, const struct unwind_registers *caller) {
    /* The load is only a hint, so it is relaxed. */
    if (UNLIKELY(now >= atomic_load_explicit(&gauge_watch_due, memory_order_relaxed))) {
        gauge_watch_ask(now, caller);
    }
}

#endif
