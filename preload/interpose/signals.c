/* The ways to read or set a signal's disposition, wrapped so that the program does not see our
 * handler. sigignore needs no wrapper, and __sigaction is left to other libraries' wrappers, which
 * reach libc by it. */
#include "runtime/disposition.h"
#include "runtime/startup.h"

/* Recent headers lack this one. */
sighandler_t bsd_signal(int number, sighandler_t handler);

/* These calls do not start the library, since allocators and sanitizers make them while they are
 * starting themselves. */
static const struct next_functions *real(void) {
    if (UNLIKELY(!next.sigaction)) {
        next_resolve_signals(&next);
    }
    return &next;
}

EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *old) {
    return disposition_sigaction(real()->sigaction, number, action, old);
}

EXPORT sighandler_t signal(int number, sighandler_t handler) {
    return disposition_signal(real()->signal, number, handler);
}

EXPORT sighandler_t bsd_signal(int number, sighandler_t handler) {
    return disposition_signal(real()->bsd_signal, number, handler);
}

EXPORT sighandler_t ssignal(int number, sighandler_t handler) {
    return disposition_signal(real()->bsd_signal, number, handler);
}

EXPORT sighandler_t sysv_signal(int number, sighandler_t handler) {
    return disposition_signal(real()->sysv_signal, number, handler);
}

/* A program that is compiled as strict ISO C calls this for `signal`. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier): glibc's */
EXPORT sighandler_t __sysv_signal(int number, sighandler_t handler) {
    return disposition_signal(real()->sysv_signal, number, handler);
}

EXPORT sighandler_t sigset(int number, sighandler_t handler) {
    return disposition_signal(real()->sigset, number, handler);
}
