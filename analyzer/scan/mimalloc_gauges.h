/* mimalloc keeps no true statistics, so its gauges come from the library's charts of its pages. */
#ifndef HEAPPROF_SCAN_MIMALLOC_GAUGES_H
#define HEAPPROF_SCAN_MIMALLOC_GAUGES_H

#include "symbols/ranges.h"
#include "target/still.h"

bool mimalloc_gauges_apply_to(const char *allocator);

/* Returns how much of its pages is writable. The rest is only reserved. */
uint64_t mimalloc_gauges_mapped(const struct still *still, const range_vector *pages);

/* Reads the same figure from a process that is running. The copy must have only its map, and
 * `memory` is the mem file. Returns false if the charts are not whole. */
bool mimalloc_gauges_read_mapped(struct still *still, int memory, uint64_t *bytes);

#endif
