/* What rows tell about their past without a history: when their live blocks were born, and how much
 * they held in up to three dumps. */
#ifndef HEAPPROF_ANALYSIS_BIRTH_RECORD_H
#define HEAPPROF_ANALYSIS_BIRTH_RECORD_H

#include "analysis/holdings.h"

/* Blocks that were born after this share of the run may be work in progress. */
#define BIRTH_RECORD_RECENT 0.9

struct cohort {
    double when; /* from 0, the start of the process, to 1, the dump */
    double samples, bytes;
};

typedef VECTOR(struct cohort) cohort_vector;

struct trend_point {
    struct estimate live;
    double allocated;
};

struct birth_record {
    struct estimate live;
    double live_objects, allocated;
    double seconds;        /* the length of the run; 0 if it is not known */
    double span_seconds;   /* from the first of its processes' starts to the last of their dumps */
    cohort_vector cohorts; /* oldest first */
    /* Its largest block is live, and it has had blocks of many smaller sizes. */
    bool holds_enlarged_buffer;
    uint64_t classes_ever, classes_live; /* bit N is set for size class 2^N */
    struct time_span span;

    size_t point_count; /* as the timeline's trend_count */
    struct trend_point points[3];
    double late_seconds; /* between the last two */
    double born_in_late; /* bytes that were born between them, and not recently, and are live */
};

/* Free `cohorts.items`. */
struct birth_record birth_record_of_holdings(const holding_set *set);
/* Adds to a pool's record, which begins zeroed and serves only as a part of others. */
void birth_record_add_to_pool(struct birth_record *record, const holding_set *set);

#endif
