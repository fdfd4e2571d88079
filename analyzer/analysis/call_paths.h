/* Divides a site's rows where their callers behave differently. A helper that allocates both a
 * table and a leak then gives two findings, and one that leaks for all its callers gives one. */
#ifndef HEAPPROF_ANALYSIS_CALL_PATHS_H
#define HEAPPROF_ANALYSIS_CALL_PATHS_H

#include "analysis/holdings.h"
#include "analysis/judgement.h"

struct call_path {
    holding_set holdings;
    struct judgement judgement;
    /* Which of the user's frames, counted outwards from the site, sets these rows apart from the
     * site's others. It is 0 if none does. */
    uint32_t caller;
    bool is_one_instance; /* of a template whose other instances behave differently */
    bool is_divided;      /* the site has other findings */
};

typedef VECTOR(struct call_path) call_path_vector;

/* Takes over the set, which must have a history, and appends its parts to `paths`. */
void call_paths_divide(holding_set site, call_path_vector *paths);

/* Returns the depth in the holding's stack of the user's frame that is `caller` frames outwards
 * from the site, or the depth of the whole stack if there is none. */
uint32_t call_paths_depth(const struct holding *holding, uint32_t caller);

#endif
