/* The dumps of one process. An analysis of many takes one process after another, and keeps nothing
 * that points into a view: see stack_store.h. */
#ifndef HEAPPROF_ANALYSIS_SERIES_H
#define HEAPPROF_ANALYSIS_SERIES_H

#include "analysis/dump.h"

struct series {
    struct dump *dumps; /* oldest first */
    size_t count;
    struct dump_loader *loader;
};

typedef VECTOR(struct series) series_vector;

/* The view lasts until that of another process's latest dump, or another earlier one, is asked for.
 */
static inline const struct view *series_view(const struct series *series, size_t index) {
    return dump_view(series->loader, &series->dumps[index], index + 1 == series->count);
}

static inline const struct view *series_latest(const struct series *series) {
    return series_view(series, series->count - 1);
}

/* Returns the facts of the latest dump, which take no reading. */
static inline const struct dump *series_facts(const struct series *series) {
    return &series->dumps[series->count - 1];
}

/* Returns the seconds since the process began or, if the profiles do not say, since its first
 * dump. */
double series_seconds(const struct series *series, size_t index);

/* Returns that time for the latest dump. */
static inline double series_length(const struct series *series) {
    return series_seconds(series, series->count - 1);
}

/* Returns a copy of the vector, with the process that lived longest first. Free its items. */
series_vector series_longest_first(const series_vector *processes);

/* Calendar time, in seconds, that some processes cover. A zeroed struct covers none. */
struct time_span {
    double from, to;
    bool is_set;
};

/* Widens the span by a stretch of this process's life, in the seconds of series_seconds. */
void series_cover(struct time_span *span, const struct series *series, double from, double to);
void series_join_spans(struct time_span *span, struct time_span more);

#endif
