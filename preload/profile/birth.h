/* How coarse the `born` label is. Safe anywhere. */
#ifndef HEAPPROF_PROFILE_BIRTH_H
#define HEAPPROF_PROFILE_BIRTH_H

#include <stdint.h>

/* The label is rounded down to a multiple of this: two significant digits, or 10 minutes. */
static inline uint64_t birth_step(uint64_t milliseconds) {
    const uint64_t coarsest = 600000;
    uint64_t step = 1;
    while (milliseconds / step >= 100 && step < coarsest) {
        step *= 10;
    }
    return step < coarsest ? step : coarsest;
}

#endif
