#include "runtime/resident_watch.h"

#include "ledger/bins.h"
#include "ledger/resident_log.h"
#include "runtime/settings.h"
#include "sample/busy.h"
#include "sample/process.h"

/* Before this the bins are so narrow that reading /proc in each would slow a short program. */
#define FIRST_NOTE (64 * CLOCK_MILLISECOND)

_Atomic uint64_t resident_watch_due = UINT64_MAX;

void resident_watch_begin_process(const struct ledger_identity *identity) {
    atomic_store_explicit(&resident_watch_due,
                          settings.watches_resident ? identity->clock_origin + FIRST_NOTE
                                                    : UINT64_MAX,
                          memory_order_relaxed);
}

/* Returns true for the one thread that moves the threshold to the next bin. */
static bool claim_bin(uint64_t origin, uint64_t now) {
    uint64_t due = atomic_load_explicit(&resident_watch_due, memory_order_relaxed);
    uint64_t next = origin + resident_log_next_time(bin_time(origin, now)) * CLOCK_MILLISECOND;
    return now >= due && atomic_compare_exchange_strong_explicit(
                             &resident_watch_due, &due, next > now ? next : UINT64_MAX,
                             memory_order_relaxed, memory_order_relaxed);
}

COLD void resident_watch_note(uint64_t now) {
    busy_begin();
    struct ledger *ledger = process_ledger();
    uint64_t origin = process_state.identity.clock_origin;
    /* The claim comes before any system call, since a replaced syscall may allocate. */
    if (ledger && claim_bin(origin, now)) {
        uint64_t mask = system_block_signals();
        struct resident_reading reading = resident_read_own(bin_time(origin, now));
        resident_log_add(ledger, &reading);
        system_restore_signals(mask);
    }
    busy_end();
}
