/* The few functions other than the allocator's that we have to wrap. */
#include "bind/next.h"
#include "runtime/startup.h"
#include "runtime/triggers.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* These run no exit handlers, and shells and forked workers end with them. */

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

/* For next_run_sheltered. */

EXPORT int pipe2(int descriptors[2], int flags) {
    startup_ensure();
    return next.pipe2(descriptors, flags);
}

EXPORT int mincore(void *start, size_t size, unsigned char *pages) {
    startup_ensure();
    return next.mincore(start, size, pages);
}
