/* Walking glibc's heap in a still copy, with no symbols. Nothing in the copy is trusted. */
#ifndef HEAPPROF_SCAN_GLIBC_H
#define HEAPPROF_SCAN_GLIBC_H

#include "scan/glibc_survey.h"

/* Its heaps and mappings mean nothing if its coverage is unknown. */
struct glibc_survey glibc_make_survey(const struct still *still);
void glibc_free_survey(struct glibc_survey *survey);

/* A process that has never called glibc's malloc has a whole walk with no blocks. */
struct heap_walk glibc_walk(const struct still *still, struct heap_visitor *visitor);

struct glibc_size {
    uint64_t mapped; /* for the arenas and the mapped chunks */
    uint64_t tops;   /* of that, the free chunk at the end of each arena */
};

/* Reads that from a process that is running. The copy needs only its map, and `memory` is the mem
 * file. Returns false if malloc is unused or its counts cannot be found. */
bool glibc_read_size(const struct still *still, int memory, struct glibc_size *size);

#endif
