/* A curve up to one of its points, with what the rules for growth ask of it again and again. */
#ifndef HEAPPROF_ANALYSIS_OUTLINE_H
#define HEAPPROF_ANALYSIS_OUTLINE_H

#include "analysis/curve.h"

struct outline {
    const struct curve *curve;
    size_t end;          /* the index of the last point that counts */
    size_t warm;         /* the index of the point at which warm-up ends */
    double *floors;      /* for each point, the least that was live from then on */
    double largest_fall; /* from any point after warm-up to any later one */
};

/* Free `floors`. */
struct outline outline_of_curve(const struct curve *curve, size_t end);

static inline double outline_seconds(const struct outline *outline, size_t index) {
    return outline->curve->points.items[index].seconds;
}

static inline double outline_live(const struct outline *outline, size_t index) {
    return outline->curve->points.items[index].live.bytes;
}

static inline double outline_kept(const struct outline *outline, size_t index) {
    return outline->curve->points.items[index].kept.bytes;
}

static inline double outline_length(const struct outline *outline) {
    return outline_seconds(outline, outline->end);
}

static inline double outline_deviation(const struct outline *outline, size_t earlier,
                                       size_t later) {
    return curve_deviation(outline->curve, earlier, later, outline->largest_fall);
}

/* Returns the time from this point to the end, as a temporary string. */
const char *outline_time_since(const struct outline *outline, size_t index);
/* Returns the index of the point that is nearest to this share of the outline's length. */
size_t outline_index(const struct outline *outline, double share);
/* These return the index of the lowest or the highest point from `first` to `last`. */
size_t outline_trough(const struct outline *outline, size_t first, size_t last);
size_t outline_peak(const struct outline *outline, size_t first, size_t last);
/* Returns the mean over time of what was live between two points. */
double outline_mean(const struct outline *outline, size_t first, size_t last);

/* The rises of the floor between two points. */
struct climb {
    unsigned rises;      /* how often it rose from one point to the next */
    double largest_rise; /* from one point to the next */
    double longest_gap;  /* the seconds that it has taken at most to rise noticeably */
    size_t top;          /* the point at which it last did */
};

struct climb outline_climb(const struct outline *outline, size_t first, size_t last);

#endif
