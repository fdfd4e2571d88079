/* When a dump happens: on the signal, on growth, by interval and at exit.
 * Safe inside malloc and signal handlers. */
#ifndef HEAPPROF_RUNTIME_TRIGGERS_H
#define HEAPPROF_RUNTIME_TRIGGERS_H

#include "ledger/format.h"
#include "runtime/resident_watch.h"
#include "runtime/settings.h"

void triggers_begin_process(const struct ledger_identity *identity);
/* Answers the dump signal. */
void triggers_on_signal(void);

/* Returns when the process may end. The first thread to call it dumps, and the others wait. */
void triggers_at_exit(void);
/* Returns whether triggers_at_exit has anything left to do or to wait for. */
bool triggers_exit_is_pending(void);

void triggers_check(uint64_t now);

static inline void triggers_after_sample(uint64_t now) {
    resident_watch_after_sample(now);
    if (UNLIKELY((settings.growth | settings.interval) != 0)) {
        triggers_check(now);
    }
}

#endif
