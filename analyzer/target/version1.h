/* Converts a ledger of version 1 to today's layout as it is copied. The result has no history. */
#ifndef HEAPPROF_TARGET_VERSION1_H
#define HEAPPROF_TARGET_VERSION1_H

#include "target/ledger_source.h"

/* Fills in the extents of `copy`, which the caller frees, also after a failure. `mapped_bytes` gets
 * the size of the original. */
bool version1_copy(const struct ledger_source *source, struct ledger *copy, uint64_t *mapped_bytes);

#endif
