/* A request for SIG_DFL takes two steps. The real function is called with a stand-in for SIG_DFL,
 * so that it has all its usual effects and the signal is never fatal. Our own action then replaces
 * the stand-in, and the flags and mask that come back are what the program is shown later. */
#include "runtime/disposition.h"

#include "runtime/triggers.h"
#include "sample/process.h"

#include <string.h>

static sigaction_function *real_sigaction;
/* This is 0 until start-up. Its release there pairs with the acquire in is_dump_signal. */
static _Atomic int dump_signal;

/* Access to these is relaxed: threads that set one signal at once have no order to rely on. */
static struct {
    _Atomic uint64_t mask;
    _Atomic int flags;
    void (*_Atomic restorer)(void);
} shown;
/* The default was restored while the signal was blocked, as it is in the program's own handler. */
static _Atomic bool may_be_raised_again;

static bool is_dump_signal(int signal) {
    return signal != 0 && signal == atomic_load_explicit(&dump_signal, memory_order_acquire);
}

static void stand_in(int signal) {
    (void)signal;
    triggers_on_signal();
}

static bool is_from_this_process(const siginfo_t *details) {
    return (details->si_code == SI_USER || details->si_code == SI_TKILL) &&
           details->si_pid == system_process_id();
}

/* A handler that has cleaned up often restores the default and raises its signal again, in order to
 * die of it. That is no request for a dump. */
static void on_signal(int signal, siginfo_t *details, void *context) {
    (void)context;
    if (atomic_load_explicit(&may_be_raised_again, memory_order_relaxed) &&
        is_from_this_process(details)) {
        real_sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        system_signal_self(signal);
    } else {
        triggers_on_signal();
    }
}

static bool is_ours(sighandler_t handler) {
    return handler == stand_in || (uintptr_t)handler == (uintptr_t)on_signal;
}

static void take_over_default(int signal) {
    /* Go and other runtimes with small stacks insist on SA_ONSTACK. */
    struct sigaction action = {.sa_sigaction = on_signal,
                               .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
    /* Since 2.41, glibc loses a cancellation that arrives in a handler over a waiting system call.
     * So the cancellation signal must stay blocked until we have returned. The mask is copied in
     * because sigaddset refuses that signal. */
    uint64_t mask = system_blockable_signals();
    memcpy(&action.sa_mask, &mask, sizeof mask);
    struct sigaction old = {0};
    if (real_sigaction(signal, &action, &old) != 0 || old.sa_sigaction == on_signal) {
        return;
    }
    if (old.sa_handler != SIG_DFL && old.sa_handler != stand_in) {
        /* Another thread has set it meanwhile. */
        real_sigaction(signal, &old, NULL);
        return;
    }
    memcpy(&mask, &old.sa_mask, sizeof mask);
    atomic_store_explicit(&shown.mask, mask, memory_order_relaxed);
    atomic_store_explicit(&shown.flags, old.sa_flags, memory_order_relaxed);
    atomic_store_explicit(&shown.restorer, old.sa_restorer, memory_order_relaxed);
}

static void show_default(struct sigaction *action) {
    if (action->sa_sigaction == on_signal) {
        uint64_t mask = atomic_load_explicit(&shown.mask, memory_order_relaxed);
        memcpy(&action->sa_mask, &mask, sizeof mask);
        action->sa_flags = atomic_load_explicit(&shown.flags, memory_order_relaxed);
        action->sa_restorer = atomic_load_explicit(&shown.restorer, memory_order_relaxed);
    }
    action->sa_handler = SIG_DFL;
}

/* Returns whether our handler is to take the place of `handler`. A vfork child gets the real
 * default, since it is about to exec and must leave its parent's variables alone. */
static bool begin_restoring(sighandler_t handler) {
    if (handler != SIG_DFL || process_generation() == 0 || !process_is_own()) {
        return false;
    }
    uint64_t blocked = system_block_signals();
    system_restore_signals(blocked);
    atomic_store_explicit(&may_be_raised_again, blocked >> (settings.signal - 1) & 1,
                          memory_order_relaxed);
    return true;
}

void disposition_start(sigaction_function *real) {
    struct sigaction action;
    if (settings.signal == 0 || real(settings.signal, NULL, &action) != 0) {
        return;
    }
    real_sigaction = real;
    atomic_store_explicit(&dump_signal, settings.signal, memory_order_release);
    if (action.sa_handler == SIG_DFL) {
        take_over_default(settings.signal);
    } else {
        log_line(LOG_INFO,
                 "signal %d is %s already and will not dump. HEAPPROF_SIGNAL sets another.",
                 settings.signal, action.sa_handler == SIG_IGN ? "ignored" : "handled");
    }
}

int disposition_sigaction(sigaction_function *real, int signal, const struct sigaction *action,
                          struct sigaction *old) {
    if (!is_dump_signal(signal)) {
        return real(signal, action, old);
    }
    struct sigaction replacement;
    bool restoring = action && begin_restoring(action->sa_handler);
    if (restoring) {
        replacement = *action;
        replacement.sa_handler = stand_in;
    }
    int result = real(signal, restoring ? &replacement : action, old);
    if (result == 0 && old && is_ours(old->sa_handler)) {
        show_default(old);
    }
    if (result == 0 && restoring) {
        take_over_default(signal);
    }
    return result;
}

sighandler_t disposition_signal(signal_function *real, int signal, sighandler_t handler) {
    if (!is_dump_signal(signal)) {
        return real(signal, handler);
    }
    bool restoring = begin_restoring(handler);
    sighandler_t old = real(signal, restoring ? stand_in : handler);
    if (old != SIG_ERR && restoring) {
        take_over_default(signal);
    }
    return is_ours(old) ? SIG_DFL : old;
}
