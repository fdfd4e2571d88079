/* An attached process samples only while the command that attached to it is there.
 * Lock-free, and safe inside malloc and signal handlers. */
#ifndef HEAPPROF_SAMPLE_LEASE_H
#define HEAPPROF_SAMPLE_LEASE_H

#include "base/compiler.h"

#include <stdbool.h>
#include <stdint.h>

/* This is set once, before anything can be sampled. */
extern HIDDEN bool lease_is_needed;

/* Returns the serial number of the ledger if its lease holds, and otherwise 0. */
uint64_t lease_check(void);

static inline bool lease_allows_sampling(void) {
    return LIKELY(!lease_is_needed) || lease_check() != 0;
}

#endif
