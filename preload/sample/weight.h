/* The arithmetic of sampling, derived in docs/sampling.md. Safe anywhere.
 *
 * It is all in integers: floating point would set the host's exception flags, obey its rounding
 * mode and spring its traps. */
#ifndef HEAPPROF_SAMPLE_WEIGHT_H
#define HEAPPROF_SAMPLE_WEIGHT_H

#include <stdint.h>

/* At this rate, a sample of one byte stands for 2^31 objects, which a ledger entry can still
 * hold. */
#define WEIGHT_LARGEST_RATE (UINT32_C(1) << 31)

struct weight {
    uint64_t bytes;
    uint32_t objects;
};

/* Returns the bytes to the next sample: exponential with mean `rate`, rounded up. `random` is
 * uniform. */
uint64_t weight_draw_gap(uint32_t rate, uint64_t random);

/* Returns what a sampled block stands for. The mean over `random` is 1/p objects and size/p bytes,
 * where p = 1 - exp(-size/rate). At rate 1, p is 1. */
struct weight weight_of_sample(uint64_t size, uint32_t rate, uint64_t random);

#endif
