/* Whether a profile keeps within a limit. Sampling noise alone fails about one check in 1,000. */
#ifndef HEAPPROF_ANALYSIS_BUDGET_H
#define HEAPPROF_ANALYSIS_BUDGET_H

#include "analysis/diff.h"
#include "analysis/leaks.h"

#define BUDGET_MOST_CULPRITS 5

enum budget_outcome { BUDGET_KEPT, BUDGET_WITHIN_NOISE, BUDGET_EXCEEDED };

struct budget {
    const char *name; /* the name of its option */
    struct value_type type;
    double limit, actual;
    bool is_increase; /* then the three figures are changes from the base */
    enum budget_outcome outcome;
    size_t culprit_count;
    struct culprit {
        struct frame where;
        double value;
    } culprits[BUDGET_MOST_CULPRITS];
};

struct budget budget_check_total(const series_vector *processes, struct value_type type,
                                 double limit, const struct pattern *wrappers);
/* The total is that of the whole heap, so only what is suppressed brings noise into it. */
struct budget budget_check_unreachable(const struct leaks *leaks, double limit);
/* The total may rise by `share` of the old one plus `amount`. */
struct budget budget_check_increase(const struct diff *diff, double share, double amount);

#endif
