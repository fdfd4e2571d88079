/* When a dump happens: on the signal, on growth, by interval and at exit.
 * Safe inside malloc and signal handlers. */
#ifndef HEAPPROF_RUNTIME_TRIGGERS_H
#define HEAPPROF_RUNTIME_TRIGGERS_H

#include "ledger/format.h"
#include "runtime/settings.h"

void triggers_install_signal(void);
void triggers_begin_process(const struct ledger_identity *identity);
void triggers_at_exit(void);

void triggers_check(uint64_t now);

static inline void triggers_after_sample(uint64_t now) {
    if (UNLIKELY((settings.growth | settings.interval) != 0)) {
        triggers_check(now);
    }
}

#endif
