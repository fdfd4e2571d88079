/* Only the attached library has these. Nothing but its own copy of libunwind binds to them, whose
 * one block next_isolate keeps out of the heap. */
#include "runtime/startup.h"

#include <stdlib.h>

EXPORT void *malloc(size_t size) {
    return next.malloc(size);
}

EXPORT void *calloc(size_t count, size_t size) {
    return next.calloc(count, size);
}
