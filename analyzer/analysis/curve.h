/* How much a set of rows held over time, and how sure that is. */
#ifndef HEAPPROF_ANALYSIS_CURVE_H
#define HEAPPROF_ANALYSIS_CURVE_H

#include "analysis/holdings.h"

/* Some bytes in blocks. Amounts of different blocks add up field by field. */
struct amount {
    double bytes, samples;
    double sampling_variance;
    /* How much the bytes would vary by themselves, if each block came and went by chance. */
    double chance_variance;
};

struct curve_point {
    double seconds; /* since the process began */
    struct amount live;
    struct amount kept; /* the part that was still live at the last point */
};

/* Several processes are added up at equal shares of their own lives, so that starting more workers
 * is not growth. The times are those of the process that lived longest. Free `points.items`. */
struct curve {
    VECTOR(struct curve_point) points;
    struct amount allocated, freed; /* in all the run */
    bool exited;
    double busy_until;       /* no allocation was sampled after this */
    double previous_dump;    /* the time of the dump before the last, or 0 */
    double calendar_seconds; /* from the first process's start to the last one's dump */
    struct time_span span;   /* the same, on the calendar */
};

/* The set must not be empty. Without a history, there is only a point for each dump. */
struct curve curve_of_holdings(const holding_set *set);
/* Returns the seconds that the set's longest process lived, and the index of its first holding. */
double curve_longest_life(const holding_set *set, size_t *index);
/* These make a pool's curves. The set must be rows of one process that lived no longer. */
struct curve curve_of_nothing(const struct timeline *timeline);
void curve_add_to_pool(struct pool *pool, const holding_set *set);

static inline const struct curve_point *curve_last(const struct curve *curve) {
    return &curve->points.items[curve->points.count - 1];
}

/* Returns the point with the most live bytes. */
const struct curve_point *curve_peak(const struct curve *curve);
/* Returns the index of the last point at or before this time, or 0 if there is none. */
size_t curve_index_at(const struct curve *curve, double seconds);
/* Draws straight lines between the points. Before the first, it returns the first. */
struct curve_point curve_at(const struct curve *curve, double seconds);

/* Returns the standard deviation of the change between two points, the earlier first. Blocks that
 * come and go add to it even when they are counted exactly, but no more than `largest_fall`, by
 * which the curve has been seen to fall. */
double curve_deviation(const struct curve *curve, size_t earlier, size_t later,
                       double largest_fall);
/* Returns by how many standard deviations the kept blocks at a later point exceed all that were
 * live at an earlier one. */
double curve_kept_above(const struct curve_point *earlier, const struct curve_point *later);

#endif
