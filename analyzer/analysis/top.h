/* Flat and cumulative values, as pprof counts them, over the latest dump of each process. */
#ifndef HEAPPROF_ANALYSIS_TOP_H
#define HEAPPROF_ANALYSIS_TOP_H

#include "analysis/estimate.h"
#include "analysis/grouping.h"

struct top_entry {
    struct frame where;
    struct estimate flat, cum;
    const struct series *process; /* the first in which it has a flat value, or NULL */
};

/* Free `entries.items`. */
struct top {
    struct value_type type;
    enum grain grain;
    struct estimate total;
    VECTOR(struct top_entry) entries; /* largest first */
    struct grouping grouping;         /* until it is finished */
};

struct top top_compute(const series_vector *processes, struct value_type type, enum grain grain,
                       bool by_cum);
/* These do the same in steps. */
struct top top_begin(struct value_type type, enum grain grain);
void top_add(struct top *top, const struct series *process);
void top_finish(struct top *top, bool by_cum);

#endif
