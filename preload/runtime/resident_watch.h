/* Has the first sample in each bin of time note the resident set, if the settings allow that.
 * Safe inside malloc and signal handlers. */
#ifndef HEAPPROF_RUNTIME_RESIDENT_WATCH_H
#define HEAPPROF_RUNTIME_RESIDENT_WATCH_H

#include "ledger/format.h"

/* On the monotonic clock. Access is relaxed, since it is a threshold that orders nothing. */
extern HIDDEN _Atomic uint64_t resident_watch_due;

void resident_watch_begin_process(const struct ledger_identity *identity);
void resident_watch_note(uint64_t now);

static inline void resident_watch_after_sample(uint64_t now) {
    if (UNLIKELY(now >= atomic_load_explicit(&resident_watch_due, memory_order_relaxed))) {
        resident_watch_note(now);
    }
}

#endif
