/* One axis of time for any number of processes, on which each has the place that the clock gave it.
 * Verdicts add processes up at equal shares of their lives instead: see curve.h. */
#ifndef HEAPPROF_ANALYSIS_CALENDAR_H
#define HEAPPROF_ANALYSIS_CALENDAR_H

#include "analysis/curve.h"

/* Free `seconds.items`. */
struct calendar {
    double origin;          /* when the first process began */
    VECTOR(double) seconds; /* since then, for each column, in order */
};

/* What some rows held at one column. `kept` is as in struct curve_point. */
struct calendar_point {
    double live, kept, sampling_variance;
};

/* One process gets a column for each instant that its dumps tell of. Several get even columns. */
struct calendar calendar_of_processes(const series_vector *processes);

/* Each of the next two adds to an array with one item for each column. A process that had not ended
 * at its latest dump counts as it was then from there on. */
void calendar_add_holdings(const struct calendar *calendar, const holding_set *set,
                           struct calendar_point *sums);
/* A sum becomes NAN where the process was running and its resident set is not known. */
void calendar_add_resident(const struct calendar *calendar, const struct series *process,
                           double *sums);

#endif
