/* A site is the code that is to blame for a stack. Sites are numbered across any number of views.
 */
#ifndef HEAPPROF_ANALYSIS_SITES_H
#define HEAPPROF_ANALYSIS_SITES_H

#include "analysis/blame.h"
#include "analysis/estimate.h"
#include "analysis/grouping.h"
#include "analysis/stack_store.h"

/* Set `grouping.grain` and `wrappers`, and leave the rest zeroed. Free it with grouping_free. */
struct sites {
    struct grouping grouping;
    const struct pattern *wrappers;
};

/* These return the site of each row. The caller frees the array. */
uint32_t *sites_of_blames(struct sites *sites, const struct view *view, const struct blame *blames);
uint32_t *sites_of_rows(struct sites *sites, const struct view *view);

/* One estimate for each site. */
typedef VECTOR(struct estimate) tally_vector;

/* Adds a view's values, and extends the tally to all sites so far. */
void sites_tally(const struct sites *sites, const struct view *view, const uint32_t *row_sites,
                 const char *type, tally_vector *tally);

static inline struct estimate sites_value(const tally_vector *tally, size_t site) {
    return site < tally->count ? tally->items[site] : (struct estimate){0};
}

/* The stack that accounts for the most at a site. */
struct example {
    struct stack stack;
    int64_t value;
    uint32_t depth;      /* of the blamed frame */
    const char *library; /* as in struct blame */
};

#endif
