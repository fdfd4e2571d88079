/* What a scan has found of some rows' blocks: how many are lost, and who holds the rest. */
#ifndef HEAPPROF_ANALYSIS_REACH_H
#define HEAPPROF_ANALYSIS_REACH_H

#include "analysis/blame.h"
#include "analysis/estimate.h"

#define REACH_MOST_HOLDERS 4

/* The strings are from the view's pool. */
struct holder {
    const char *root;      /* as model/root.h takes it */
    const char *by_way_of; /* the function whose blocks hold these, or NULL */
    int64_t bytes;
};

/* A zeroed struct is that of rows which no scan has judged. */
struct reach {
    bool is_known;
    struct estimate bytes, objects; /* unreachable */
    struct holder lost_holder;      /* has no root: its bytes are those that are lost indirectly */
    int64_t indirect_objects;
    struct holder
        holders[REACH_MOST_HOLDERS]; /* largest first; those that are unused have no root */
};

/* Of the latest dumps of some processes. A zeroed struct is of none. */
struct scan_totals {
    size_t scanned, unscanned; /* a scan of a heap that it could not walk counts as neither */
    bool is_lower_bound, is_unknown, lacks_stacks;
    /* These are of every block, sampled or not. The first two leave out the next one. */
    int64_t bytes, objects;
    struct estimate left_out; /* unreachable bytes that are suppressed or filtered out */
    int64_t heap_bytes, heap_objects;
};

/* Returns one for each row, or NULL if the profile says nothing of what is reachable. The caller
 * frees the array. Blocks that suppressed ones hold are left out too. */
struct reach *reach_of_rows(const struct view *view, const struct blame *blames,
                            const bool *suppressed, struct scan_totals *totals);
void reach_add(struct reach *sum, const struct reach *part);

/* Returns whether nothing can be unreachable but what was found. */
static inline bool reach_is_all(const struct scan_totals *totals) {
    return !totals->is_lower_bound && !totals->is_unknown && totals->unscanned == 0;
}

static inline bool reach_is_lost_directly(const struct reach *reach) {
    return reach->objects.value > reach->indirect_objects;
}

#endif
