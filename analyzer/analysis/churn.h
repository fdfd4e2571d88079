/* The sites that keep the allocator busy, and what might be done about them. */
#ifndef HEAPPROF_ANALYSIS_CHURN_H
#define HEAPPROF_ANALYSIS_CHURN_H

#include "analysis/sites.h"

enum churn_kind { CHURN_ORDINARY, CHURN_TINY, CHURN_CLIMBING, CHURN_FIXED_STEP };

struct churn_site {
    struct frame where;
    struct example example;
    double objects, bytes, short_lived;
    double objects_per_second, bytes_per_second;
    enum churn_kind kind;
    const char *advice; /* empty for an ordinary site */
};

/* Free `sites.items`. */
struct churn {
    VECTOR(struct churn_site) sites; /* most allocations first */
    double objects, bytes;
    double seconds; /* 0 if the profiles do not say, and then there are no rates */
    bool knows_lifetimes;
};

/* Measures from each process's first dump to its last. If `whole_run` is set or there is only one
 * dump, it measures from the start of the process. The result points into the views. */
struct churn churn_find(const series_vector *processes, const struct pattern *wrappers,
                        bool whole_run);
const char *churn_kind_name(enum churn_kind kind);

#endif
