/* Where the time of some profiles went: to which states, and on behalf of which code. */
#ifndef HEAPPROF_ANALYSIS_TIME_SPENT_H
#define HEAPPROF_ANALYSIS_TIME_SPENT_H

#include "analysis/dataset.h"
#include "analysis/sites.h"
#include "analysis/top.h"

struct time_site {
    struct frame where;
    const char *state; /* or NULL */
    struct estimate spent;
};

typedef VECTOR(struct time_site) time_site_vector;

/* These add up over the profiles. Each is -1 unless all of them give it. */
struct time_facts {
    int64_t user, kernel, voluntary, involuntary;
    int64_t processes, threads, stacks, truncated, incomplete, dropped;
    int64_t most_hz; /* the largest that any gives, or 0 */
    bool has_all_switches, is_kernel_sampled;
};

/* All lists have their largest first. */
struct time_spent {
    double seconds;
    struct time_facts facts;
    struct top functions, states; /* there are no states if the rows have none */
    time_site_vector sites;       /* by state, if there are states */
    struct estimate allocating;   /* inside malloc and free */
    time_site_vector allocators;  /* their callers */
};

/* The result points into the dataset. */
struct time_spent time_spent_compute(const struct dataset *dataset);
void time_spent_free(struct time_spent *spent);

#endif
