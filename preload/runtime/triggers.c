#include "runtime/triggers.h"

#include "dump/dump.h"
#include "dump/lineage.h"
#include "runtime/state_file.h"
#include "sample/busy.h"
#include "sample/process.h"

#include <signal.h>
#include <string.h>

/* Some accesses to these two are relaxed, since each is a threshold that orders nothing. */
static _Atomic uint64_t next_peak;
static _Atomic uint64_t next_time;
static _Atomic uint32_t unanswered_signals;
static _Atomic bool exiting;

static uint64_t saturated_sum(uint64_t one, uint64_t other) {
    return one + other < one ? UINT64_MAX : one + other;
}

void triggers_begin_process(const struct ledger_identity *identity) {
    atomic_store(&next_peak, settings.growth);
    atomic_store(&next_time, saturated_sum(identity->clock_origin, settings.interval));
    atomic_store(&unanswered_signals, 0);
    atomic_store(&exiting, false);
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

static void on_signal(int signal) {
    (void)signal;
    /* A cancellation, or a handler that jumps away, would leave the signals unanswered for good.
     * The kernel has blocked signals already, unless the host's own handler has called ours. */
    uint64_t mask = system_block_signals();
    answer_signals();
    system_restore_signals(mask);
}

void triggers_install_signal(void) {
    struct sigaction action;
    if (settings.signal == 0 || sigaction(settings.signal, NULL, &action) != 0) {
        return;
    }
    if (action.sa_handler != SIG_DFL) {
        log_line(LOG_INFO,
                 "signal %d is %s already and will not dump. HEAPPROF_SIGNAL sets another.",
                 settings.signal, action.sa_handler == SIG_IGN ? "ignored" : "handled");
        return;
    }
    /* Go and other runtimes with small stacks insist on SA_ONSTACK. */
    action = (struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART | SA_ONSTACK};
    /* Since 2.41, glibc loses a cancellation that arrives in a handler over a waiting system call.
     * So the cancellation signal must stay blocked until we have returned. The mask is copied in
     * because sigaddset refuses that signal. */
    uint64_t mask = system_blockable_signals();
    memcpy(&action.sa_mask, &mask, sizeof mask);
    sigaction(settings.signal, &action, NULL);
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

void triggers_at_exit(void) {
    if (!process_is_own()) {
        return;
    }
    busy_begin();
    struct ledger *ledger = process_ledger();
    if (ledger) {
        ledger_note_exit(ledger, clock_monotonic());
    }
    busy_end();
    bool first = !atomic_exchange(&exiting, true);
    if (first && state_file_wants_exit_dump() &&
        (process_ledger() || !lineage_has_profiled_ancestor()) &&
        dump_profile(DUMP_EXIT, NULL) == 0) {
        state_file_remove();
    }
    dump_wait_for_others();
}
