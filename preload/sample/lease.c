#include "sample/lease.h"

#include "sample/busy.h"
#include "sample/countdown.h"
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

struct sampler_ticket lease_take_ticket(size_t size) {
    /* Of the ledger that this thread's countdown was drawn for. */
    static THREAD_LOCAL uint32_t ledger_serial;
    uint32_t serial = (uint32_t)lease_check();
    if (serial == 0) {
        countdown_pause();
        return (struct sampler_ticket){0};
    }
    if (serial != ledger_serial) {
        ledger_serial = serial;
        countdown_reset();
    }
    return sampler_take_ticket(size);
}
