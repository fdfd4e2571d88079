/* What every thread of some processes is doing now. */
#ifndef HEAPPROF_CPU_CENSUS_H
#define HEAPPROF_CPU_CENSUS_H

#include "model/profile.h"
#include "target/proc.h"

/* Returns a profile with one row for each thread, or NULL on failure. With `may_stop`, a running
 * thread of which perf events give no sample is stopped for a moment. The caller frees the profile.
 */
struct profile *census_take(const pid_vector *roots, bool is_alone, bool may_stop);

#endif
