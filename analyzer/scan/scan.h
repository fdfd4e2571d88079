/* From a still copy to a profile that says which blocks are unreachable and who holds the rest, as
 * docs/profile.md describes it. */
#ifndef HEAPPROF_SCAN_SCAN_H
#define HEAPPROF_SCAN_SCAN_H

#include "scan/heap_walk.h"
#include "symbols/symbolizer.h"
#include "target/still_taking.h"

/* A scan needs about this share of the copy's size for its own work. */
#define SCAN_WORKING_MEMORY 0.25

struct scan_result {
    struct profile
        *profile; /* the caller frees it; NULL after a failure, whose error is recorded */
    struct heap_walk walk;
};

/* Returns the profile of the copy's ledger, or an empty one if it has none. NULL is a failure. */
struct profile *scan_begin_profile(const struct still *still, enum dump_reason reason,
                                   struct symbolizer *symbolizer);

/* If the copy was taken for an account too, the profile gets one.
 * Corrects the copy's ledger for blocks that were freed behind our back. `reason` is DUMP_SCAN, or
 * says how the process is ending. */
struct scan_result scan_still(struct still *still, enum dump_reason reason,
                              struct symbolizer *symbolizer);
/* Takes the sampled blocks of some rows for roots. `spared` has an entry for each row of the plain
 * scan's profile that has no `born` label. The profile's holders mean nothing. */
struct scan_result scan_still_sparing(struct still *still, enum dump_reason reason,
                                      struct symbolizer *symbolizer, const bool *spared);

#endif
