/* An allocator's six gauges, with jemalloc's meanings. docs/gauges.md defines them for the others.
 */
#ifndef HEAPPROF_TARGET_GAUGES_H
#define HEAPPROF_TARGET_GAUGES_H

#include <stdbool.h>
#include <stdint.h>

enum gauge {
    GAUGE_ACTIVE,
    GAUGE_ALLOCATED,
    GAUGE_MAPPED,
    GAUGE_METADATA,
    GAUGE_RESIDENT,
    GAUGE_RETAINED,
    GAUGE_COUNT,
};

static const char *const GAUGE_NAMES[GAUGE_COUNT] = {"active",   "allocated", "mapped",
                                                     "metadata", "resident",  "retained"};

/* A zeroed struct has none. */
struct gauges {
    uint64_t bytes[GAUGE_COUNT];
    bool has[GAUGE_COUNT];
    uint64_t age; /* nanoseconds */
};

#endif
