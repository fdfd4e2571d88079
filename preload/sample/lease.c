#include "sample/lease.h"

#include "sample/busy.h"
#include "sample/process.h"

bool lease_is_needed;

uint64_t lease_check(void) {
    busy_begin();
    struct ledger *ledger = process_ledger();
    /* The load is relaxed, since the command has stopped every thread after all else was ready. */
    uint32_t lease =
        ledger ? atomic_load_explicit(&ledger_header(ledger)->lease, memory_order_relaxed) : 0;
    uint64_t serial = ledger_lease_holds(lease) ? ledger->serial : 0;
    if (UNLIKELY(lease >= LEDGER_LEASE_ABANDONED)) {
        process_drop_ledger(ledger);
    }
    busy_end();
    return serial;
}
