#include "analysis/estimate.h"

#include <math.h>
#include <string.h>

#define FEW_SAMPLES 10

int64_t estimate_round(double value) {
    return llround(fmax(-0x1p63, fmin(value, 0x1p63 - 1024)));
}

struct measure estimate_measure(const struct view *view, const char *type) {
    int index = profile_find_type(view->profile, type);
    bool in_bytes = index >= 0 && strcmp(view->profile->types.items[index].unit, "bytes") == 0;
    bool is_net =
        view->profile->header.duration != 0 &&
        (sample_type_is(type, SAMPLE_INUSE_OBJECTS) || sample_type_is(type, SAMPLE_INUSE_SPACE));
    return (struct measure){
        index, !in_bytes, !is_net && !sample_type_is(type, SAMPLE_PEAK_SPACE),
        view->profile->header.period > 1 ? profile_find_sample_count(view->profile) : -1};
}

/* The samples count as a Poisson process. Those of a timer are more even, so this errs on the safe
 * side. */
static struct estimate estimate_of_samples(int64_t value, int64_t samples) {
    double amount = fabs((double)value);
    double count = fmax(fabs((double)samples), 1);
    return (struct estimate){value, count, amount, amount * amount / count, amount};
}

struct estimate estimate_of_row(const struct row *row, struct measure measure) {
    struct estimate estimate = {.value = measure.index >= 0 ? row->values[measure.index] : 0};
    if (measure.sample_count >= 0 && estimate.value != 0) {
        return estimate_of_samples(estimate.value, row->values[measure.sample_count]);
    }
    double p = row->probability;
    double block = measure.counts_objects || row->block_size == 0 ? 1 : row->block_size;
    double weight = block / p;
    double amount = fabs((double)estimate.value);
    estimate.samples = amount / weight;
    if (p < 1 && measure.has_error) {
        estimate.unseen = amount * (1 - p);
        estimate.unseen_odds = estimate.unseen * (1 - p);
        estimate.variance = estimate.unseen * weight;
        if (measure.counts_objects) {
            double fraction = weight - floor(weight);
            estimate.variance += estimate.samples * fraction * (1 - fraction);
        }
    }
    return estimate;
}

void estimate_add_view(struct estimate *sum, const struct view *view, const char *type) {
    struct measure measure = estimate_measure(view, type);
    FOR_EACH (row, view->rows) {
        struct estimate part = estimate_of_row(row, measure);
        estimate_add(sum, &part);
    }
}

struct estimate estimate_total(const series_vector *processes, const char *type) {
    struct estimate total = {0};
    FOR_EACH (process, *processes) {
        estimate_add_view(&total, series_latest(process), type);
    }
    return total;
}

/* This is wilson and Hilferty's approximation, for a scale of 1. */
static double gamma_quantile(double shape, double z) {
    double root = shape > 0 ? 1 - 1 / (9 * shape) + z / (3 * sqrt(shape)) : 0;
    return root > 0 ? shape * root * root * root : 0;
}

struct interval estimate_interval(const struct estimate *estimate, double z) {
    double value = (double)estimate->value;
    if (!(estimate->unseen > 0)) {
        return (struct interval){value, value};
    }
    double weight = estimate->variance / estimate->unseen;
    double shape = estimate->unseen / weight;
    double odds = estimate->unseen_odds / estimate->unseen;
    double caution = estimate->samples < FEW_SAMPLES ? 0.5 : 0;
    double least = weight * gamma_quantile(shape + (0.5 - caution) * odds, -z);
    double most = weight * gamma_quantile(shape + (0.5 + caution) * odds, z);
    /* What was missed comes in whole blocks, whose size is itself an estimate. */
    double half_block = caution * weight * (1 - odds);
    double below = fmax(estimate->unseen - least + fmin(half_block, estimate->unseen), 0);
    double above = fmax(most + fmin(half_block, most) - estimate->unseen, 0);
    return value >= 0 ? (struct interval){fmax(value - below, 0), value + above}
                      : (struct interval){value - above, value + below};
}

bool estimate_is_exact(const struct estimate *estimate) {
    return estimate->unseen <= 1e-3 * fabs((double)estimate->value) &&
           estimate->unseen_odds <= 1e-3 * estimate->unseen + 1;
}

double estimate_distance(const struct estimate *one, const struct estimate *other) {
    double difference = fabs((double)one->value - (double)other->value);
    double variance = one->variance + other->variance;
    if (difference == 0 || !(variance > 0)) {
        return difference == 0 ? 0 : INFINITY;
    }
    /* This is bennett's bound. With many samples it is difference / deviation. With few, or with
     * blocks that are seldom missed, it allows for the long tail of a count. */
    double weight = variance / (one->unseen + other->unseen);
    double expected = variance / (weight * weight);
    double excess = difference / weight;
    return sqrt(fmax(0, 2 * ((expected + excess) * log1p(excess / expected) - excess)));
}
