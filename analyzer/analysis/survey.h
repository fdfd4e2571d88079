/* All that a report tells, worked out in one pass over the processes. */
#ifndef HEAPPROF_ANALYSIS_SURVEY_H
#define HEAPPROF_ANALYSIS_SURVEY_H

#include "analysis/calendar.h"
#include "analysis/charts.h"
#include "analysis/churn.h"
#include "analysis/dataset.h"
#include "analysis/flame.h"
#include "analysis/remarks.h"
#include "analysis/top.h"

struct surveyed_process {
    const struct series *series;
    struct estimate live;
    int64_t profiler_bytes; /* or -1 */
};

/* It must not move once it is made. */
struct survey {
    const struct dataset *dataset;
    struct value_type types[PROFILE_MOST_TYPES];
    struct top tops[PROFILE_MOST_TYPES]; /* for each of those */
    struct flame flame;                  /* has the number of types */
    struct calendar calendar;
    double *resident; /* for each of its columns, or NAN */
    struct leaks leaks;
    struct churn churn;
    struct remarks remarks;
    struct size_sums live_sizes, sizes;
    VECTOR(struct surveyed_process) processes; /* largest first */
    const struct series *accounted; /* the largest whose resident set has an account, or NULL */
    series_vector longest_first;
};

/* The result points into the dataset. */
void survey_make(struct survey *survey, const struct dataset *dataset);
void survey_free(struct survey *survey);

/* Returns NULL if the profiles lack the type. */
const struct top *survey_top(const struct survey *survey, const char *type);

#endif
