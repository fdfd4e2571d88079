/* Which frame of a stack is to blame for its blocks: as a rule the innermost that the user can
 * change. A library allocates one object in many places, and blaming the call into it makes them
 * one finding. */
#ifndef HEAPPROF_ANALYSIS_BLAME_H
#define HEAPPROF_ANALYSIS_BLAME_H

#include "analysis/view.h"

struct blame {
    uint32_t depth; /* the index into row->frames of the blamed frame */
    /* This is what the site is called, which as a rule is that frame. Its strings are from the
     * view's pool. */
    struct frame where;
    const char *library; /* the path of the library whose inside lies beneath it, or empty */
};

/* Returns one for each row. In anything but a heap profile, the innermost frame is blamed.
 * `wrappers` are the user's additions. The caller frees the array. */
struct blame *blame_rows(const struct view *view, const struct pattern *wrappers);

/* Does that as for a heap, whatever the profile is of. */
struct blame *blame_users_code(const struct view *view, const struct pattern *wrappers);

/* Returns, for each of the view's frames, whether it is the user's own named code. The caller frees
 * the array. */
bool *blame_candidates(const struct view *view, const struct pattern *wrappers);

/* Makes each stack begin at its blamed frame. */
void blame_cut_to_sites(struct view *view, const struct pattern *wrappers);
/* Makes the stacks that allocate through these functions begin at their callers. */
void blame_cut_wrappers(struct view *view, const struct pattern *wrappers);

/* Whether the function is in this heap profile, and only ever allocates for code further out. */
bool blame_passes_over(const struct view *view, const char *function);

#endif
