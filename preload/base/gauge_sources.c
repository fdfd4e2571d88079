#include "base/gauge_sources.h"

#define TCMALLOC_ATTEMPTS 3

const char *gauge_sources_function(enum gauge_source source) {
    return source == GAUGE_SOURCE_JEMALLOC ? "mallctl" : "MallocExtension_GetNumericProperty";
}

static bool read_jemalloc(gauge_query *query, void *context, uint64_t bytes[GAUGE_COUNT]) {
    static const char names[GAUGE_COUNT][16] = {"stats.active",   "stats.allocated",
                                                "stats.mapped",   "stats.metadata",
                                                "stats.resident", "stats.retained"};
    /* The statistics are a snapshot, which a write to the epoch renews. */
    if (query(context, "epoch", true) == GAUGE_ABSENT) {
        return false;
    }
    for (int gauge = 0; gauge < GAUGE_COUNT; gauge++) {
        bytes[gauge] = query(context, names[gauge], false);
    }
    return bytes[GAUGE_ALLOCATED] != GAUGE_ABSENT;
}

static uint64_t difference(uint64_t whole, uint64_t part) {
    return whole == GAUGE_ABSENT || part > whole ? GAUGE_ABSENT : whole - part;
}

/* Each figure is of its own instant, so differences hold only if the heap has kept its size. */
static bool read_tcmalloc(gauge_query *query, void *context, uint64_t bytes[GAUGE_COUNT]) {
    static const char heap_name[] = "generic.heap_size";
    static const char released_name[] = "tcmalloc.pageheap_unmapped_bytes";
    for (int attempt = 0; attempt < TCMALLOC_ATTEMPTS; attempt++) {
        uint64_t heap = query(context, heap_name, false);
        uint64_t released = query(context, released_name, false);
        uint64_t backed = difference(heap, released);
        uint64_t physical = query(context, "generic.total_physical_bytes", false);
        bytes[GAUGE_ACTIVE] =
            difference(backed, query(context, "tcmalloc.pageheap_free_bytes", false));
        bytes[GAUGE_ALLOCATED] = query(context, "generic.current_allocated_bytes", false);
        bytes[GAUGE_MAPPED] = bytes[GAUGE_RESIDENT] = physical;
        bytes[GAUGE_METADATA] = difference(physical, backed);
        bytes[GAUGE_RETAINED] = released;
        if (query(context, released_name, false) == released &&
            query(context, heap_name, false) == heap) {
            return heap != GAUGE_ABSENT && bytes[GAUGE_ALLOCATED] <= heap;
        }
    }
    return false;
}

bool gauge_sources_read(enum gauge_source source, gauge_query *query, void *context,
                        uint64_t bytes[GAUGE_COUNT]) {
    return source == GAUGE_SOURCE_JEMALLOC ? read_jemalloc(query, context, bytes)
                                           : read_tcmalloc(query, context, bytes);
}
