/* An allocator's six gauges, and how they follow from the statistics of the allocators that keep
 * true ones. docs/gauges.md defines them. The library asks in its own process, and the command in a
 * clone. This is as safe as the query that it is given. */
#ifndef HEAPPROF_BASE_GAUGE_SOURCES_H
#define HEAPPROF_BASE_GAUGE_SOURCES_H

#include <stdbool.h>
#include <stdint.h>

/* The ledger has them in this order. */
enum gauge {
    GAUGE_ACTIVE,
    GAUGE_ALLOCATED,
    GAUGE_MAPPED,
    GAUGE_METADATA,
    GAUGE_RESIDENT,
    GAUGE_RETAINED,
    GAUGE_COUNT,
};

#define GAUGE_ABSENT UINT64_MAX

/* mimalloc is none: the one count that it gives drifts, even below zero. */
enum gauge_source { GAUGE_SOURCE_JEMALLOC, GAUGE_SOURCE_TCMALLOC, GAUGE_SOURCES };

/* Returns the name of the function that gives a source's statistics. */
const char *gauge_sources_function(enum gauge_source source);

/* Calls that function for one statistic, and returns its value or GAUGE_ABSENT. With `is_written`
 * the call must also write some value to it. */
typedef uint64_t gauge_query(void *context, const char *name, bool is_written);

/* Fills in each gauge's bytes or GAUGE_ABSENT. Returns false if there is no reading. */
bool gauge_sources_read(enum gauge_source source, gauge_query *query, void *context,
                        uint64_t bytes[GAUGE_COUNT]);

#endif
