/* Walking glibc's heap in a still copy, with no symbols. Nothing in the copy is trusted. */
#ifndef HEAPPROF_SCAN_GLIBC_H
#define HEAPPROF_SCAN_GLIBC_H

#include "scan/heap_walk.h"
#include "target/still.h"

/* A process that has never called glibc's malloc has a whole walk with no blocks. */
struct heap_walk glibc_walk(const struct still *still, struct heap_visitor *visitor);

#endif
