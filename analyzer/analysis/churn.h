/* The sites that keep the allocator busy, and what might be done about them. */
#ifndef HEAPPROF_ANALYSIS_CHURN_H
#define HEAPPROF_ANALYSIS_CHURN_H

#include "analysis/sites.h"

#define CHURN_CLASSES 48

enum churn_kind { CHURN_ORDINARY, CHURN_TINY, CHURN_CLIMBING, CHURN_FIXED_STEP };

struct churn_site {
    struct frame where;
    struct example example;
    double objects, bytes, short_lived;
    double objects_per_second, bytes_per_second;
    enum churn_kind kind;
    const char *advice; /* empty for an ordinary site */
    const char *thread; /* the name or the pool that nearly all of it comes from, or NULL */
    const float *objects_by_class; /* indexed by log2 of the size class */
};

struct churn {
    VECTOR(struct churn_site) sites; /* most allocations first */
    double objects, bytes;
    double seconds; /* 0 if the profiles do not say, and then there are no rates */
    bool knows_lifetimes;
    struct churn_tally *tally;
};

struct churn churn_begin(const struct pattern *wrappers);
/* Measures from the process's first dump to its last. If `whole_run` is set or there is only one
 * dump, it measures from the start of the process. */
void churn_add(struct churn *churn, const struct series *process, bool whole_run);
/* The result points into the dataset. */
void churn_finish(struct churn *churn);
void churn_free(struct churn *churn);

const char *churn_kind_name(enum churn_kind kind);

#endif
