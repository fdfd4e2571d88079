/* The heap of an allocator that we cannot walk, such as jemalloc, as far as the ledger knows it. */
#ifndef HEAPPROF_SCAN_OTHER_ALLOCATOR_H
#define HEAPPROF_SCAN_OTHER_ALLOCATOR_H

#include "scan/heap_walk.h"
#include "target/still.h"

/* Returns the name of the allocator that the process uses in place of glibc's, or NULL. */
const char *other_allocator_name(const struct still *still);

/* Call this only if there is such an allocator. It visits nothing that is glibc's. */
struct heap_walk other_allocator_walk(const struct still *still, struct heap_visitor *visitor);

#endif
