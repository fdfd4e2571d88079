/* The reasons why a process can be growing although none of its sites is seen to. */
#ifndef HEAPPROF_ANALYSIS_BLIND_SPOTS_H
#define HEAPPROF_ANALYSIS_BLIND_SPOTS_H

#include "analysis/view.h"

struct blind_spots {
    int64_t filtered_bytes; /* live bytes in the stacks that --focus and --ignore leave out */
    bool is_damaged;        /* the profiler has lost samples, frees or histories */
    /* These are 0 unless the resident memory is far above the live heap. */
    int64_t resident_bytes, heap_bytes;
};

/* Adds a process's latest view to a struct that began zeroed. */
void blind_spots_add(struct blind_spots *spots, const struct view *view);

#endif
