/* The ways to end that run no exit handlers. Shells and forked workers end with them. */
#include "runtime/startup.h"
#include "runtime/triggers.h"

#include <stdlib.h>
#include <unistd.h>

EXPORT void _exit(int status) {
    if (startup_ensure()) {
        triggers_at_exit();
    }
    next.exit(status);
    __builtin_unreachable();
}

EXPORT void _Exit(int status) {
    _exit(status);
}
