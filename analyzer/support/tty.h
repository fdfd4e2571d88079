/* What kind of terminal a descriptor leads to. */
#ifndef HEAPPROF_SUPPORT_TTY_H
#define HEAPPROF_SUPPORT_TTY_H

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static inline bool tty_takes_escapes(int descriptor) {
    const char *kind = getenv("TERM");
    return isatty(descriptor) && !(kind && strcmp(kind, "dumb") == 0);
}

#endif
