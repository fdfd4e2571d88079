#include "analysis/charts.h"

#include <math.h>

#define BIRTH_COLUMNS 20
#define OTHERS (CHART_LAYERS - 1)

struct chart charts_of_sizes(const series_vector *processes, const char *type) {
    double sums[64] = {0};
    int low = 64;
    int high = -1;
    FOR_EACH (process, *processes) {
        struct measure measure = estimate_measure(series_latest(process), type);
        FOR_EACH (row, series_latest(process)->rows) {
            int64_t value = estimate_of_row(row, measure).value;
            if (row->size_class > 0 && value > 0) {
                int class = view_size_exponent(row);
                sums[class] += (double)value;
                low = class < low ? class : low;
                high = class > high ? class : high;
            }
        }
    }
    struct chart chart = {.layer_names = {type}};
    for (int class = low; class <= high; class ++) {
        VECTOR_PUSH(chart.columns, {.position = exp2(class), .layers = {sums[class]}});
    }
    return chart;
}

static struct chart chart_with_site_names(const struct leaks *leaks) {
    struct chart chart = {0};
    for (size_t i = 0; i < leaks->sites.count && i < CHART_LAYERS; i++) {
        chart.layer_names[i] =
            i < OTHERS ? grouping_title(&leaks->sites.items[i].where) : "other sites";
    }
    return chart;
}

struct chart charts_of_births(const struct leaks *leaks) {
    struct chart chart = chart_with_site_names(leaks);
    double seconds = 0;
    for (size_t i = 0; i < leaks->sites.count; i++) {
        const struct site_history *history = &leaks->sites.items[i].history;
        seconds = fmax(seconds, history->seconds);
        FOR_EACH (cohort, history->cohorts) {
            VECTOR_EXTEND(chart.columns, BIRTH_COLUMNS);
            size_t column = (size_t)fmin(cohort->when * BIRTH_COLUMNS, BIRTH_COLUMNS - 1);
            chart.columns.items[column].layers[i < OTHERS ? i : OTHERS] += cohort->bytes;
        }
    }
    for (size_t i = 0; i < chart.columns.count; i++) {
        chart.columns.items[i].position = seconds * (double)i / BIRTH_COLUMNS;
    }
    return chart;
}

struct chart charts_of_series(const struct series *series, const struct leaks *leaks,
                              const struct pattern *wrappers) {
    struct chart chart = chart_with_site_names(leaks);
    /* The named sites are added first, so that a site's number is also its layer. */
    struct sites sites = {.grouping.grain = GRAIN_LINE, .wrappers = wrappers};
    size_t named = leaks->sites.count < OTHERS ? leaks->sites.count : OTHERS;
    for (size_t i = 0; i < named; i++) {
        grouping_add(&sites.grouping, &leaks->sites.items[i].where);
    }
    for (size_t dump = 0; dump < series->count; dump++) {
        const struct view *view = &series->dumps[dump];
        struct chart_column column = {
            .position = series_seconds(series, dump),
            .line = fmax(0, (double)profile_number_fact(view->profile, FACT_RESIDENT))};
        tally_vector tally = {0};
        uint32_t *row_sites = sites_of_rows(&sites, view);
        sites_tally(&sites, view, row_sites, sample_type_name(SAMPLE_INUSE_SPACE), &tally);
        for (size_t i = 0; i < tally.count; i++) {
            column.layers[i < named ? i : OTHERS] += fmax(0, (double)tally.items[i].value);
        }
        chart.layer_names[OTHERS] =
            column.layers[OTHERS] > 0 ? "other sites" : chart.layer_names[OTHERS];
        VECTOR_PUSH(chart.columns, column);
        free(row_sites);
        free(tally.items);
    }
    grouping_free(&sites.grouping);
    return chart;
}
