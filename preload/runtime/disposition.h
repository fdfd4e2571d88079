/* The dump signal's handler, which stands in for that signal's default action.
 *
 * Where the kernel has our handler, the program is told SIG_DFL. Where the program asks for
 * SIG_DFL, the kernel gets our handler. So the kernel alone knows whose the signal is.
 * Safe inside malloc and signal handlers. */
#ifndef HEAPPROF_RUNTIME_DISPOSITION_H
#define HEAPPROF_RUNTIME_DISPOSITION_H

#include <signal.h>

typedef int sigaction_function(int signal, const struct sigaction *action, struct sigaction *old);
typedef sighandler_t signal_function(int signal, sighandler_t handler);

/* Installs the handler, unless the signal is ignored or handled. Call it once. */
void disposition_start(sigaction_function *real);

/* These two make a call of the program's with the `real` function, for any signal. They may be
 * called before disposition_start, or without it. */
int disposition_sigaction(sigaction_function *real, int signal, const struct sigaction *action,
                          struct sigaction *old);
sighandler_t disposition_signal(signal_function *real, int signal, sighandler_t handler);

#endif
