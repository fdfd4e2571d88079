/* Every site of the heap: the findings of `leaks`, and the sites that hold nothing any more. */
#ifndef HEAPPROF_ANALYSIS_HEAP_SITES_H
#define HEAPPROF_ANALYSIS_HEAP_SITES_H

#include "analysis/leaks.h"

struct heap_site {
    const struct leak *leak; /* NULL if it holds nothing */
    struct frame where;
    struct example example;
    holding_set holdings;
};

typedef VECTOR(struct heap_site) heap_site_vector;

/* The findings come first, in their own order. The result points into them. */
heap_site_vector heap_sites_find(const struct leaks *leaks);
void heap_sites_free(heap_site_vector *sites);

#endif
