/* libc's strdup and strndup call malloc, and are counted there. We export these only to get in
 * front of an allocator that has its own, which do not: next_resolve then picks libc's. */
#include "runtime/startup.h"

#include <string.h>

EXPORT char *strdup(const char *text) {
    startup_ensure();
    return next.strdup(text);
}

EXPORT char *strndup(const char *text, size_t limit) {
    startup_ensure();
    return next.strndup(text, limit);
}
