/* The rows that `leaks` judges, from all processes and dumps, each with its blame. Any set of them
 * has a curve, so a finding is just such a set. */
#ifndef HEAPPROF_ANALYSIS_HOLDINGS_H
#define HEAPPROF_ANALYSIS_HOLDINGS_H

#include "analysis/set_aside.h"
#include "analysis/sites.h"
#include "analysis/timeline.h"
#include "formats/suppressions.h"

struct held_dump {
    const struct timeline *timeline;
    const struct view *view;
    uint32_t index; /* in the series */
    bool is_latest;
    struct measure live, objects, allocated, born;
    bool *is_users; /* for each of the view's frames */
};

/* One row of one dump. */
struct holding {
    const struct held_dump *dump;
    const struct row *row;
    const char *library; /* as in struct blame */
    uint32_t depth;      /* of the blamed frame */
    uint32_t site;
};

/* Its items are in the order of their addresses, which keeps each process's together. */
typedef VECTOR(const struct holding *) holding_set;

struct holdings {
    VECTOR(struct holding) all;
    VECTOR(struct held_dump *) dumps;
    struct timeline *timelines; /* one for each process */
    size_t process_count;
    struct sites sites;
    /* These bytes of the latest dumps are left out. */
    int64_t suppressed_bytes, runtime_bytes;
    set_aside_totals set_aside;
};

/* The result points into the views. */
struct holdings holdings_collect(const series_vector *processes, const struct pattern *wrappers,
                                 const struct suppressions *suppressions);
void holdings_free(struct holdings *holdings);

static inline struct estimate holding_value(const struct holding *holding, struct measure measure) {
    return estimate_of_row(holding->row, measure);
}

/* Returns what a latest dump's row held at this share of its process's life. */
double holding_live_at(const struct holding *holding, double share);

/* Returns what the set holds in the latest dumps. */
struct estimate holdings_live(const holding_set *set);
/* Moves all of `more` to the end of the set, which is then out of order until it is sorted. */
void holdings_move(holding_set *set, holding_set *more);
void holdings_sort(holding_set *set);

#endif
