/* Sums of sampled values, and how sure they are. docs/sampling.md has the derivation. */
#ifndef HEAPPROF_ANALYSIS_ESTIMATE_H
#define HEAPPROF_ANALYSIS_ESTIMATE_H

#include "analysis/series.h"

#define ESTIMATE_Z_95 1.959964

/* A file's values can be anything, so sums of them wrap rather than overflow. */
#define SUM(one, other) ((int64_t)((uint64_t)(one) + (uint64_t)(other)))

/* Rounds to the nearest value that an int64_t can hold. */
int64_t estimate_round(double value);

/* One sample type of one profile. */
struct measure {
    int index; /* -1 if the profile lacks it, and then every value is 0 */
    bool counts_objects;
    bool has_error;   /* not for the peak or a change in what is live, whose errors are not known */
    int sample_count; /* the index of the type that counts a row's samples, or -1 */
};

struct measure estimate_measure(const struct view *view, const char *type);

/* A zeroed struct is an estimate of nothing. Estimates of independent things add up field by
 * field. */
struct estimate {
    int64_t value;
    double samples;
    double unseen; /* the part of the value that stands for blocks which were not sampled */
    double variance;
    double unseen_odds; /* `unseen`, with each row's part weighted by its odds of a miss */
};

struct estimate estimate_of_row(const struct row *row, struct measure measure);
void estimate_add_view(struct estimate *sum, const struct view *view, const char *type);
/* Returns the sum over all rows of each process's latest dump. */
struct estimate estimate_total(const series_vector *processes, const char *type);

static inline void estimate_add(struct estimate *sum, const struct estimate *part) {
    sum->value = SUM(sum->value, part->value);
    sum->samples += part->samples;
    sum->unseen += part->unseen;
    sum->variance += part->variance;
    sum->unseen_odds += part->unseen_odds;
}

struct interval {
    double low, high;
};

/* `z` sets the confidence, as for a normal distribution. An exact value is its own interval. */
struct interval estimate_interval(const struct estimate *estimate, double z);
/* Returns true if sampling leaves no doubt about the value that is worth showing. */
bool estimate_is_exact(const struct estimate *estimate);

/* Returns how many standard deviations apart two independent estimates are. It is never
 * negative. */
double estimate_distance(const struct estimate *one, const struct estimate *other);

#endif
