/* libunwind calls these two as it starts, and has no switch to stop that. We export them only so
 * that next_isolate can refuse those calls. Every other call passes through. */
#include "runtime/startup.h"

#include <sys/mman.h>
#include <unistd.h>

EXPORT int pipe2(int descriptors[2], int flags) {
    startup_ensure();
    return next.pipe2(descriptors, flags);
}

EXPORT int mincore(void *start, size_t size, unsigned char *pages) {
    startup_ensure();
    return next.mincore(start, size, pages);
}
