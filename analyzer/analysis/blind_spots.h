/* The reasons why a process can be growing although none of its sites is seen to. */
#ifndef HEAPPROF_ANALYSIS_BLIND_SPOTS_H
#define HEAPPROF_ANALYSIS_BLIND_SPOTS_H

#include "analysis/view.h"

struct blind_spots {
    int64_t filtered_bytes; /* live bytes in the stacks that --focus and --ignore leave out */
    int64_t filtered_mapped_bytes;
    bool is_damaged; /* the profiler has lost samples, frees or histories */
    /* The rest of this struct is about processes that were attached to. */
    bool is_attached;
    int64_t earlier_bytes;
    /* So much of what is live may only have taken the place of something from before. */
    double replacing_bytes, replacing_mapped_bytes;
};

/* Adds a process's latest view to a struct that began zeroed. */
void blind_spots_add(struct blind_spots *spots, const struct view *view);

#endif
