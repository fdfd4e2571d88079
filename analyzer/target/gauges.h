/* An allocator's six gauges, with jemalloc's meanings. docs/gauges.md defines them for the others.
 */
#ifndef HEAPPROF_TARGET_GAUGES_H
#define HEAPPROF_TARGET_GAUGES_H

#include "base/gauge_sources.h"
#include "target/ledger_copy.h"

static const char *const GAUGE_NAMES[GAUGE_COUNT] = {"active",   "allocated", "mapped",
                                                     "metadata", "resident",  "retained"};

/* A zeroed struct has none. */
struct gauges {
    uint64_t bytes[GAUGE_COUNT];
    bool has[GAUGE_COUNT];
    uint64_t age; /* nanoseconds */
};

/* Each of `bytes` may be GAUGE_ABSENT. */
struct gauges gauges_make(const uint64_t bytes[GAUGE_COUNT], uint64_t age);
/* Returns the library's latest reading, with the age that it has now. */
struct gauges gauges_in_ledger(const struct ledger_copy *copy);

/* A gauge that either lacks is absent from the sum, which is as old as the older. */
void gauges_add(struct gauges *sum, const struct gauges *more);
bool gauges_has_any(const struct gauges *gauges);

#endif
