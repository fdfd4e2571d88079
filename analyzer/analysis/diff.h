/* What changed from one profile to another, by the name of each site's function. */
#ifndef HEAPPROF_ANALYSIS_DIFF_H
#define HEAPPROF_ANALYSIS_DIFF_H

#include "analysis/sites.h"

struct change {
    struct frame where;
    struct estimate old, new;
    struct example example; /* its largest stack in either profile */
    double delta;
    /* This is set if the change is beyond sampling noise. Between two runs of one program, the odds
     * that it is set for any site are 5%. */
    bool significant;
};

/* Free `sites.items`. */
struct diff {
    struct value_type type;
    struct estimate old_total, new_total;
    double scale;                /* by which the old values were multiplied */
    VECTOR(struct change) sites; /* largest change first; none that is 0 */
    size_t tested;
};

/* The result points into the views. With `normalize`, the old profile is scaled to the new one's
 * total, which compares shares. */
struct diff diff_compute(const struct view *old, const struct view *new, struct value_type type,
                         const struct pattern *wrappers, bool normalize);

#endif
