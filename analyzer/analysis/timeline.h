/* The instants in one process's life at which its dumps tell what each row held. */
#ifndef HEAPPROF_ANALYSIS_TIMELINE_H
#define HEAPPROF_ANALYSIS_TIMELINE_H

#include "analysis/resident_history.h"

/* The first part of a run says nothing about a leak, because tables and caches fill in it. */
#define TIMELINE_WARM_UP 0.12
#define TIMELINE_NO_MOMENT UINT32_MAX

struct instant {
    double seconds;  /* since the process began */
    uint32_t moment; /* of the latest dump's history, or TIMELINE_NO_MOMENT for a dump's own time */
    uint32_t dump;   /* its index in the series */
};

struct timeline {
    struct series series;
    VECTOR(int64_t) moments;         /* of the latest dump's history */
    VECTOR(struct instant) instants; /* in order, and the last is the latest dump */
    resident_points resident;
    bool has_history, exited;
    /* No allocation was sampled after this. It is the time of the latest dump if that is unknown.
     */
    double busy_until;
    /* The same for mappings and threads, to which making one of those is work too. */
    double mapped_busy_until;
    /* Without a history, a trend is drawn through the first dump after warm-up, one in the middle
     * and the last. With only two of them, the first stands for the middle too. */
    uint32_t trend_count; /* 0, 2 or 3 */
    uint32_t trend_dumps[3];
};

struct timeline *timeline_of_series(const struct series *series);
void timeline_free(struct timeline *timeline);

#endif
