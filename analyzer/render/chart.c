#include "render/chart.h"

#include "render/markup.h"
#include "support/format.h"

#include <math.h>
#include <string.h>

#define HEIGHT 220.0
#define LEFT 68.0
#define RIGHT 24.0
#define TOP 10.0
#define BOTTOM (HEIGHT - 24)
#define BARS_WIDTH 560.0
#define AREAS_WIDTH 1140.0
#define GRID_LINES 4
#define MOST_LABELS 7

static double sum_of_layers(const struct chart_column *column, size_t count) {
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        sum += column->layers[i];
    }
    return sum;
}

/* Returns the top of the scale: a round figure in the unit's own base. */
static double ceiling_of(const struct chart *chart, const char *unit) {
    double highest = GRID_LINES;
    FOR_EACH (column, chart->columns) {
        highest = fmax(highest, fmax(column->line, sum_of_layers(column, CHART_LAYERS)));
    }
    double base = strcmp(unit, "bytes") == 0 ? 1024 : 1000;
    double step = highest / GRID_LINES;
    double magnitude = pow(base, floor(log(step) / log(base)));
    magnitude *= pow(10, floor(log10(step / magnitude)));
    return GRID_LINES * ceil(step / magnitude) * magnitude;
}

static double y_of(double value, double ceiling) {
    return BOTTOM - (BOTTOM - TOP) * value / ceiling;
}

static void begin(FILE *out, double width, double ceiling, const char *unit) {
    fprintf(out, "<svg class=\"chart\" role=\"img\" viewBox=\"0 0 %.0f %.0f\">\n", width, HEIGHT);
    for (int i = 0; i <= GRID_LINES; i++) {
        double value = ceiling * i / GRID_LINES;
        double y = y_of(value, ceiling);
        fprintf(out,
                "<path class=\"grid\" d=\"M%.0f %.1fH%.0f\"/>"
                "<text class=\"scale\" x=\"%.0f\" y=\"%.1f\">%s</text>\n",
                LEFT, y, width - RIGHT, LEFT - 6, y + 4, format_value(value, unit));
    }
}

static void write_label(FILE *out, double x, const char *text) {
    fprintf(out, "<text x=\"%.1f\" y=\"%.0f\">%s</text>\n", x, HEIGHT - 6, text);
}

void chart_write_bars(FILE *out, struct chart chart, const char *(*label)(double),
                      const char *unit) {
    double ceiling = ceiling_of(&chart, unit);
    size_t count = chart.columns.count;
    begin(out, BARS_WIDTH, ceiling, unit);
    for (size_t i = 0; i < count; i++) {
        const struct chart_column *column = &chart.columns.items[i];
        double pitch = (BARS_WIDTH - LEFT - RIGHT) / (double)count;
        double x = LEFT + pitch * (double)i;
        for (size_t layer = 0; layer < CHART_LAYERS; layer++) {
            double top = y_of(sum_of_layers(column, layer + 1), ceiling);
            if (column->layers[layer] > 0) {
                fprintf(
                    out,
                    "<rect class=\"layer%zu\" x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\">"
                    "<title>%s, %s: %s</title></rect>\n",
                    layer, x + 1, top, pitch - 2, y_of(sum_of_layers(column, layer), ceiling) - top,
                    markup_text(chart.layer_names[layer]), label(column->position),
                    format_value(column->layers[layer], unit));
            }
        }
        if (i % (count / MOST_LABELS + 1) == 0) {
            write_label(out, x + pitch / 2, label(column->position));
        }
    }
    fputs("</svg>\n", out);
    free(chart.columns.items);
}

static double x_of(const struct chart *chart, double position) {
    double first = chart->columns.items[0].position;
    double span = chart->columns.items[chart->columns.count - 1].position - first;
    return LEFT + (span > 0 ? (AREAS_WIDTH - LEFT - RIGHT) * (position - first) / span : 0);
}

void chart_write_areas(FILE *out, struct chart chart, const char *line_name) {
    double ceiling = ceiling_of(&chart, "bytes");
    const struct chart_column *columns = chart.columns.items;
    size_t count = chart.columns.count;
    begin(out, AREAS_WIDTH, ceiling, "bytes");
    for (size_t layer = 0; layer < CHART_LAYERS; layer++) {
        if (!chart.layer_names[layer]) {
            continue;
        }
        fprintf(out, "<polygon class=\"layer%zu\" points=\"", layer);
        /* The outline runs along the top of the layer, and back along its bottom. */
        for (size_t i = 0; i < 2 * count; i++) {
            const struct chart_column *column = &columns[i < count ? i : 2 * count - 1 - i];
            fprintf(out, "%.1f,%.1f ", x_of(&chart, column->position),
                    y_of(sum_of_layers(column, layer + (i < count)), ceiling));
        }
        fprintf(out, "\"><title>%s</title></polygon>\n", markup_text(chart.layer_names[layer]));
    }
    fputs("<polyline class=\"line\" points=\"", out);
    FOR_EACH (column, chart.columns) {
        if (column->line > 0) {
            fprintf(out, "%.1f,%.1f ", x_of(&chart, column->position), y_of(column->line, ceiling));
        }
    }
    fprintf(out, "\"><title>%s</title></polyline>\n", line_name);
    for (int i = 0; i < MOST_LABELS; i++) {
        double position =
            columns[0].position +
            (columns[count - 1].position - columns[0].position) * i / (MOST_LABELS - 1);
        write_label(out, x_of(&chart, position), format_seconds(position));
    }
    fputs("</svg>\n", out);
    free(chart.columns.items);
}

void chart_write_legend(FILE *out, const struct chart *chart, const char *line_name) {
    fputs("<ul class=\"legend\">", out);
    for (size_t layer = 0; layer < CHART_LAYERS; layer++) {
        if (chart->layer_names[layer]) {
            fprintf(out, "<li class=\"layer%zu\">%s</li>", layer,
                    markup_text(chart->layer_names[layer]));
        }
    }
    if (line_name) {
        fprintf(out, "<li class=\"line\">%s</li>", line_name);
    }
    fputs("</ul>\n", out);
}
