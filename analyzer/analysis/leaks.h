/* The sites that hold memory, each with a verdict. */
#ifndef HEAPPROF_ANALYSIS_LEAKS_H
#define HEAPPROF_ANALYSIS_LEAKS_H

#include "analysis/set_aside.h"
#include "analysis/sites.h"
#include "analysis/verdict.h"
#include "formats/suppressions.h"

struct leak {
    struct frame where;
    struct example example;
    struct site_history history;
    struct time_span span;
    struct judgement judgement;
    int64_t never_freed; /* bytes that were live when a process exited */
};

struct leaks {
    VECTOR(struct leak) sites; /* largest first */
    size_t growing;
    bool after_exit;
    int64_t suppressed_bytes, runtime_bytes; /* left out */
    set_aside_totals set_aside;              /* runtime_bytes by kind */
};

/* The result points into the views. */
struct leaks leaks_find(const series_vector *processes, const struct pattern *wrappers,
                        const struct suppressions *suppressions);
void leaks_free(struct leaks *leaks);

#endif
