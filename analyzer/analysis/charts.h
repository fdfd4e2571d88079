/* The numbers behind the report's charts. */
#ifndef HEAPPROF_ANALYSIS_CHARTS_H
#define HEAPPROF_ANALYSIS_CHARTS_H

#include "analysis/site_curves.h"

/* The first few sites get a layer each, and the rest share the last. */
#define CHART_LAYERS 7

struct chart_column {
    double position; /* a size class, or seconds */
    double layers[CHART_LAYERS];
    double line; /* drawn over the layers; 0 if there is none */
};

/* The caller frees `columns.items`. */
struct chart {
    const char *layer_names[CHART_LAYERS]; /* NULL where unused */
    VECTOR(struct chart_column) columns;
};

/* One sample type's values by log2 of the size class. Set `type`, and leave the rest zeroed. */
struct size_sums {
    const char *type;
    double by_class[64];
};

void charts_add_sizes(struct size_sums *sums, const struct view *view);
/* Returns a chart with one layer, and a column for each size class. */
struct chart charts_of_sizes(const struct size_sums *sums);
/* Charts the live bytes by site and time of birth. */
struct chart charts_of_births(const struct leaks *leaks);
/* Charts the live bytes by site over time. `resident` has a figure or NAN for each column. */
struct chart charts_of_timeline(const struct site_curves *curves, const struct calendar *calendar,
                                const double *resident);
/* Charts one site's live bytes from this time on. */
struct chart charts_of_curve(const struct curve *curve, double from, const char *name);

#endif
