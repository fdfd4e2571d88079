/* Telling the allocators that we know by a function that only they export.
 * Safe inside malloc and signal handlers. */
#ifndef HEAPPROF_BIND_ALLOCATORS_H
#define HEAPPROF_BIND_ALLOCATORS_H

#include "unwind/image.h"

enum allocator {
    ALLOCATOR_UNKNOWN,
    ALLOCATOR_SANITIZER, /* first, since it imitates some functions of the others */
    ALLOCATOR_JEMALLOC,
    ALLOCATOR_TCMALLOC,
    ALLOCATOR_MIMALLOC,
    ALLOCATOR_GLIBC,
};

enum allocator allocators_identify(const struct image *image);
/* Returns NULL for ALLOCATOR_UNKNOWN. */
const char *allocators_name(enum allocator allocator);

#endif
