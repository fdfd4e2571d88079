#include "analysis/charts.h"

#include "analysis/birth_record.h"

#include <math.h>
#include <string.h>

#define BIRTH_COLUMNS 20
#define OTHERS (CHART_LAYERS - 1)
#define OTHER_SITES "other sites"

void charts_add_sizes(struct size_sums *sums, const struct view *view) {
    struct measure measure = estimate_measure(view, sums->type);
    FOR_EACH (row, view->rows) {
        int64_t value = estimate_of_row(row, measure).value;
        if (row->size_class > 0 && value > 0) {
            sums->by_class[view_size_exponent(row)] += (double)value;
        }
    }
}

struct chart charts_of_sizes(const struct size_sums *sums) {
    struct chart chart = {.layer_names = {sums->type}};
    size_t end = COUNT_OF(sums->by_class);
    while (end > 0 && sums->by_class[end - 1] == 0) {
        end--;
    }
    for (size_t i = 0; i < end; i++) {
        if (chart.columns.count > 0 || sums->by_class[i] > 0) {
            VECTOR_PUSH(chart.columns,
                        {.position = exp2((double)i), .layers = {sums->by_class[i]}});
        }
    }
    return chart;
}

/* The charts are of the heap alone. */
static leak_order sites_of_heap(const struct leaks *leaks) {
    leak_order sites = {0};
    FOR_EACH (leak, leaks->sites) {
        if (leak->kind == SITE_HEAP) {
            VECTOR_PUSH(sites, leak);
        }
    }
    return sites;
}

static struct chart chart_with_site_names(const leak_order *sites) {
    struct chart chart = {0};
    for (size_t i = 0; i < sites->count && i < CHART_LAYERS; i++) {
        chart.layer_names[i] = i < OTHERS ? grouping_title(&sites->items[i]->where) : OTHER_SITES;
    }
    return chart;
}

struct chart charts_of_births(const struct leaks *leaks) {
    leak_order sites = sites_of_heap(leaks);
    struct chart chart = chart_with_site_names(&sites);
    double seconds = 0;
    for (size_t i = 0; i < sites.count; i++) {
        struct birth_record record = birth_record_of_holdings(&sites.items[i]->holdings);
        seconds = fmax(seconds, record.seconds);
        FOR_EACH (cohort, record.cohorts) {
            VECTOR_EXTEND(chart.columns, BIRTH_COLUMNS);
            size_t column = (size_t)fmin(cohort->when * BIRTH_COLUMNS, BIRTH_COLUMNS - 1);
            chart.columns.items[column].layers[i < OTHERS ? i : OTHERS] += cohort->bytes;
        }
        free(record.cohorts.items);
    }
    for (size_t i = 0; i < chart.columns.count; i++) {
        chart.columns.items[i].position = seconds * (double)i / BIRTH_COLUMNS;
    }
    free(sites.items);
    return chart;
}

struct chart charts_of_timeline(const struct site_curves *curves, const struct calendar *calendar,
                                const double *resident) {
    struct chart chart = {0};
    size_t named = curves->sites.count < OTHERS ? curves->sites.count : OTHERS;
    for (size_t layer = 0; layer < named; layer++) {
        chart.layer_names[layer] = grouping_title(&curves->sites.items[layer].site.where);
    }
    chart.layer_names[OTHERS] = curves->sites.count > named ? OTHER_SITES : NULL;
    for (size_t i = 0; i < calendar->seconds.count; i++) {
        struct chart_column column = {calendar->seconds.items[i],
                                      .line = isnan(resident[i]) ? 0 : resident[i]};
        double rest = curves->total[i];
        for (size_t layer = 0; layer < named; layer++) {
            column.layers[layer] = curves->sites.items[layer].points[i].live;
            rest -= column.layers[layer];
        }
        column.layers[OTHERS] = fmax(0, rest);
        VECTOR_PUSH(chart.columns, column);
    }
    return chart;
}

struct chart charts_of_curve(const struct curve *curve, double from, const char *name) {
    struct chart chart = {.layer_names = {name}};
    for (size_t i = curve_index_at(curve, from); i < curve->points.count; i++) {
        const struct curve_point *point = &curve->points.items[i];
        VECTOR_PUSH(chart.columns, {point->seconds, {fmax(0, point->live.bytes)}});
    }
    return chart;
}
