#include "analysis/site_curves.h"

#include <math.h>
#include <string.h>

/* This many are taken for their growth or their peaks, and this many more for having changed. */
#define LEADING_SITES 30
#define CHANGED_SITES 270

static bool grows(const struct site_curve *curve) {
    return curve->site.leak && curve->site.leak->judgement.verdict == VERDICT_GROWING;
}

static int growing_then_largest(const void *one, const void *other) {
    const struct site_curve *first = one;
    const struct site_curve *second = other;
    int order = COMPARE(grows(second), grows(first));
    order = order ? order : COMPARE(round(second->peak), round(first->peak));
    return order ? order : grouping_compare(&first->site.where, &second->site.where);
}

static int most_changed_first(const void *one, const void *other) {
    int order = COMPARE(round(((const struct site_curve *)other)->range),
                        round(((const struct site_curve *)one)->range));
    return order ? order : growing_then_largest(one, other);
}

static void measure(struct site_curves *curves, const struct heap_site *site,
                    const struct calendar *calendar, struct calendar_point *points) {
    memset(points, 0, calendar->seconds.count * sizeof *points);
    calendar_add_holdings(calendar, &site->holdings, points);
    double least = INFINITY;
    double peak = 0;
    for (size_t i = 0; i < calendar->seconds.count; i++) {
        least = fmin(least, points[i].live);
        peak = fmax(peak, points[i].live);
        curves->total[i] += points[i].live;
    }
    if (peak > 0) {
        VECTOR_PUSH(curves->sites, {*site, peak, peak - least});
    }
}

static void choose(struct site_curves *curves) {
    VECTOR_SORT(curves->sites, growing_then_largest);
    if (curves->sites.count > LEADING_SITES + CHANGED_SITES) {
        struct site_curve *others = curves->sites.items + LEADING_SITES;
        qsort(others, curves->sites.count - LEADING_SITES, sizeof *others, most_changed_first);
        curves->range_left_out = others[CHANGED_SITES].range;
        curves->sites.count = LEADING_SITES + CHANGED_SITES;
        VECTOR_SORT(curves->sites, growing_then_largest);
    }
}

struct site_curves site_curves_find(const struct leaks *leaks, const struct calendar *calendar) {
    size_t columns = calendar->seconds.count;
    struct site_curves curves = {.total = NEW(double, columns)};
    struct calendar_point *scratch = NEW(struct calendar_point, columns);
    heap_site_vector sites = heap_sites_find(leaks);
    FOR_EACH (site, sites) {
        measure(&curves, site, calendar, scratch);
    }
    choose(&curves);
    FOR_EACH (curve, curves.sites) {
        curve->points = NEW(struct calendar_point, columns);
        calendar_add_holdings(calendar, &curve->site.holdings, curve->points);
        curve->site.holdings = (holding_set){0};
    }
    heap_sites_free(&sites);
    free(scratch);
    return curves;
}

void site_curves_free(struct site_curves *curves) {
    FOR_EACH (curve, curves->sites) {
        free(curve->points);
    }
    free(curves->sites.items);
    free(curves->total);
}
