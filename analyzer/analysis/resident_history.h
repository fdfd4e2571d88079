/* What a process's dumps say of its resident set over time. */
#ifndef HEAPPROF_ANALYSIS_RESIDENT_HISTORY_H
#define HEAPPROF_ANALYSIS_RESIDENT_HISTORY_H

#include "analysis/series.h"

struct resident_point {
    double seconds; /* since the process began */
    double resident, swapped;
};

typedef VECTOR(struct resident_point) resident_points;

/* Returns the points in order of time, or none if the latest dump has no figure. The last is that
 * dump's own. The caller frees the items. */
resident_points resident_history_of_series(const struct series *series);

/* Draws straight lines between the points. Returns 0 before the first. */
double resident_history_at(const resident_points *points, double seconds);

#endif
