#include "analysis/charts.h"

#include "analysis/birth_record.h"
#include "analysis/curve.h"

#include <math.h>
#include <string.h>

#define BIRTH_COLUMNS 20
#define OTHERS (CHART_LAYERS - 1)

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
        chart.layer_names[i] = i < OTHERS ? grouping_title(&sites->items[i]->where) : "other sites";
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

static void fill_layer(struct chart *chart, size_t layer, holding_set set) {
    if (set.count > 0) {
        struct curve curve = curve_of_holdings(&set);
        for (size_t i = 0; i < chart->columns.count; i++) {
            chart->columns.items[i].layers[layer] = fmax(0, curve.points.items[i].live.bytes);
        }
        chart->layer_names[OTHERS] = layer == OTHERS && curve_peak(&curve)->live.bytes > 0
                                         ? "other sites"
                                         : chart->layer_names[OTHERS];
        free(curve.points.items);
    }
    free(set.items);
}

struct chart charts_of_timeline(const struct timeline *timeline, const struct leaks *leaks) {
    leak_order sites = sites_of_heap(leaks);
    struct chart chart = chart_with_site_names(&sites);
    FOR_EACH (instant, timeline->instants) {
        VECTOR_PUSH(chart.columns,
                    {.position = instant->seconds,
                     .line = resident_history_at(&timeline->resident, instant->seconds)});
    }
    const struct holding *all = leaks->holdings.all.items;
    uint8_t *layers = NEW(uint8_t, leaks->holdings.all.count);
    memset(layers, OTHERS, leaks->holdings.all.count);
    for (uint8_t layer = 0; layer < OTHERS && layer < sites.count; layer++) {
        FOR_EACH (holding, sites.items[layer]->holdings) {
            layers[*holding - all] = layer;
        }
    }
    holding_set sets[CHART_LAYERS] = {0};
    FOR_EACH (holding, leaks->holdings.all) {
        if (holding->dump->timeline == timeline && holding->row->kind == SITE_HEAP) {
            VECTOR_PUSH(sets[layers[holding - all]], holding);
        }
    }
    for (size_t layer = 0; layer < CHART_LAYERS; layer++) {
        fill_layer(&chart, layer, sets[layer]);
    }
    free(layers);
    free(sites.items);
    return chart;
}
