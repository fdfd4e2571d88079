/* An attached process samples only while the command that attached to it is there.
 * Lock-free, and safe inside malloc and signal handlers. */
#ifndef HEAPPROF_SAMPLE_LEASE_H
#define HEAPPROF_SAMPLE_LEASE_H

#include "sample/sampler.h"

/* This is set once, before anything can be sampled. */
extern HIDDEN bool lease_is_needed;

/* Returns the serial number of the ledger if its lease holds, and otherwise 0. */
uint64_t lease_check(void);

/* This takes the place of sampler_take_ticket. */
struct sampler_ticket lease_take_ticket(size_t size);

static inline bool lease_allows_sampling(void) {
    return LIKELY(!lease_is_needed) || lease_check() != 0;
}

#endif
