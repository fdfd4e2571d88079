/* Whether a process's resident set is far from its live heap, so that the heap's sites cannot be
 * the answer to why it is as large as it is. docs/leaks.md gives the rules. */
#ifndef HEAPPROF_ANALYSIS_RESIDENT_GAP_H
#define HEAPPROF_ANALYSIS_RESIDENT_GAP_H

#include "analysis/resident_history.h"

enum gap_direction { GAP_NONE, GAP_MORE_RESIDENT, GAP_LESS_RESIDENT };
enum resident_trend { TREND_UNKNOWN, TREND_LEVEL, TREND_GROWING, TREND_CHANGED };

/* Of one process. A zeroed struct is of none. */
struct resident_gap {
    struct resident_reading reading;
    resident_points history;
    double live_bytes, mapped_bytes; /* whatever the filters leave out */
    double earlier_bytes; /* the anonymous memory that it had as it was attached to, if it was */
    enum gap_direction direction;
    double bytes; /* the size of the gap */
    /* The figure that has most of a surplus, or RESIDENT_TOTAL if the kernel's split is unknown. */
    enum resident_figure part;
    /* These are of what is resident or swapped out, over the last `trend_seconds`. */
    enum resident_trend trend;
    double trend_bytes, trend_seconds;

    int64_t pid;
    bool is_one_of_many, has_ended;
    const char *account_file; /* the profile's title, if `heapprof memory` can read it */
};

/* Keeps the process with the widest gap or, while none has one, the largest. Workers share most of
 * their pages, so a sum would mean nothing. The gap points into the dataset. */
void resident_gap_add(struct resident_gap *widest, const struct series *process);
void resident_gap_free(struct resident_gap *gap);

#endif
