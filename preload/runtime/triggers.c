#include "runtime/triggers.h"

#include "dump/bypass.h"
#include "dump/dump.h"
#include "dump/lineage.h"
#include "runtime/handover.h"
#include "runtime/state_file.h"
#include "sample/busy.h"
#include "sample/process.h"

/* A thread that exits gives the dumps of other threads this long to finish. */
#define LONGEST_WAIT_MILLISECONDS 5000

/* Some accesses to these two are relaxed, since each is a threshold that orders nothing. */
static _Atomic uint64_t next_peak;
static _Atomic uint64_t next_time;
static _Atomic uint32_t unanswered_signals;
/* The first thread to exit sets the one, and then the other once the process may end. */
static _Atomic bool exiting, exit_is_settled;

static uint64_t saturated_sum(uint64_t one, uint64_t other) {
    return one + other < one ? UINT64_MAX : one + other;
}

void triggers_begin_process(const struct ledger_identity *identity) {
    atomic_store(&next_peak, settings.growth);
    atomic_store(&next_time, saturated_sum(identity->clock_origin, settings.interval));
    atomic_store(&unanswered_signals, 0);
    atomic_store(&exiting, false);
    atomic_store(&exit_is_settled, false);
    resident_watch_begin_process(identity);
    dump_begin_process(identity->pid);
}

/* One thread at a time answers, and dumps again for signals that came meanwhile. So a burst stalls
 * one thread, not all, and a dump still follows the last signal. */
static void answer_signals(void) {
    if (process_generation() == 0 || !process_is_own() ||
        atomic_fetch_add(&unanswered_signals, 1) != 0) {
        return;
    }
    for (uint32_t seen = 1; seen != 0; seen = atomic_fetch_sub(&unanswered_signals, seen) - seen) {
        if (!atomic_load(&exiting)) {
            dump_profile(DUMP_SIGNAL, NULL);
        }
    }
}

void triggers_on_signal(void) {
    /* A cancellation, or a handler that jumps away, would leave the signals unanswered for good.
     * The kernel has blocked signals already, unless the host's own handler has called ours. */
    uint64_t mask = system_block_signals();
    answer_signals();
    system_restore_signals(mask);
}

/* Returns true for the one thread that moves the threshold. */
static bool advance_threshold(_Atomic uint64_t *threshold, uint64_t value, uint64_t step) {
    uint64_t due = atomic_load_explicit(threshold, memory_order_relaxed);
    if (step == 0 || value < due) {
        return false;
    }
    uint64_t next = saturated_sum(value - (value - due) % step, step);
    return atomic_compare_exchange_strong_explicit(threshold, &due, next, memory_order_relaxed,
                                                   memory_order_relaxed) &&
           !atomic_load(&exiting);
}

void triggers_check(uint64_t now) {
    /* A dump that is due can wait for a later sample. Running one dump at a time holds up only one
     * thread, and needs only one arena. */
    if (dump_is_running()) {
        return;
    }
    busy_begin();
    const struct ledger *ledger = process_ledger();
    bool grown =
        ledger && advance_threshold(&next_peak, ledger_peak_bytes(ledger), settings.growth);
    busy_end();
    bool late = advance_threshold(&next_time, now, settings.interval);
    if (!grown && !late) {
        return;
    }
    dump_profile(grown ? DUMP_GROWTH : DUMP_INTERVAL, NULL);
    /* A dump that outlasts the interval must not leave the host with nothing but dumps. */
    uint64_t finished = clock_monotonic();
    if (late && finished - now > settings.interval / 2) {
        atomic_store_explicit(&next_time, saturated_sum(finished, settings.interval),
                              memory_order_relaxed);
    }
}

static void leave_last_profile(void) {
    struct ledger *ledger = process_ledger();
    if (ledger) {
        ledger_note_exit(ledger, clock_monotonic());
    }
    bool is_trivial = !process_is_worth_a_profile() && lineage_has_profiled_ancestor();
    if (is_trivial && ledger) {
        state_file_remove();
    }
    if (settings.at_exit && !handover_spares_exit_dump() && !is_trivial) {
        if (dump_profile(DUMP_EXIT, NULL) == 0) {
            state_file_remove();
        }
    } else {
        /* No dump will say it, and whoever reads the ledger cannot tell. */
        char warning[BYPASS_TEXT_CAPACITY];
        bypass_report(warning);
    }
}

bool triggers_exit_is_pending(void) {
    return !atomic_load(&exit_is_settled) && process_is_own();
}

void triggers_at_exit(void) {
    if (!triggers_exit_is_pending()) {
        return;
    }
    /* A handler that exits must not come to wait for the thread that it has interrupted. */
    uint64_t mask = system_block_signals();
    bool first = !atomic_exchange(&exiting, true);
    if (first) {
        leave_last_profile();
    }
    for (int waited = 0; waited < LONGEST_WAIT_MILLISECONDS &&
                         (first ? dump_is_running() : !atomic_load(&exit_is_settled));
         waited++) {
        system_sleep(CLOCK_MILLISECOND);
    }
    atomic_store(&exit_is_settled, true);
    system_restore_signals(mask);
}
