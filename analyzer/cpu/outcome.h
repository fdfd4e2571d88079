/* The profile of a recording that has been stopped, with its totals and all that it has missed. */
#ifndef HEAPPROF_CPU_OUTCOME_H
#define HEAPPROF_CPU_OUTCOME_H

#include "cpu/recording.h"

/* `reported` is what the kernel has told the parent of a program that was recorded to its end, or
 * NULL. Call this only once. The caller frees the profile. */
struct profile *outcome_profile(struct recording *recording, const struct usage *reported);

#endif
