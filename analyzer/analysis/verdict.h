/* Whether one site's memory is growing, from when its live blocks were born and from its trend.
 * docs/leaks.md explains the rules. */
#ifndef HEAPPROF_ANALYSIS_VERDICT_H
#define HEAPPROF_ANALYSIS_VERDICT_H

#include "analysis/estimate.h"

/* Shares of the run that say nothing about a leak: warm-up, and work that is still in progress. */
#define VERDICT_WARM_UP 0.12
#define VERDICT_RECENT 0.9

enum verdict { VERDICT_GROWING, VERDICT_UNCLEAR, VERDICT_BOUNDED };

struct cohort {
    double when; /* from 0, the start of the process, to 1, the dump */
    double samples, bytes;
};

typedef VECTOR(struct cohort) cohort_vector;

struct trend_point {
    struct estimate live;
    double allocated;
};

struct site_history {
    struct estimate live;
    double live_objects, allocated;
    double seconds;        /* the length of the run; 0 if it is not known */
    double span_seconds;   /* from the first of its processes' starts to the last of their dumps */
    cohort_vector cohorts; /* oldest first */
    /* Its largest block is live, and it has had blocks of many smaller sizes. */
    bool holds_enlarged_buffer;

    /* The first dump after warm-up, one in the middle and the last. */
    size_t point_count; /* 0, 2 or 3; with 2 the first is unused */
    struct trend_point points[3];
    double late_seconds; /* between the last two */
    double born_in_late; /* bytes that were born between them, and not recently, and are live */
};

struct judgement {
    enum verdict verdict;
    double bytes_per_minute;
    const char *evidence;
    uint64_t settling_rate; /* a HEAPPROF_RATE that would give enough samples, or 0 */
};

struct judgement verdict_judge(const struct site_history *history);
const char *verdict_name(enum verdict verdict);

#endif
