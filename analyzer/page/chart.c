#include "page/chart.h"

#include "page/markup.h"
#include "support/format.h"

#include <math.h>
#include <string.h>

/* The shapes are drawn in a square of this size. */
#define SIDE 1000.0
#define GRID_LINES 4
#define MOST_LABELS 6

static double sum_of_layers(const struct chart_column *column, size_t count) {
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        sum += column->layers[i];
    }
    return sum;
}

static double total_of(const struct chart_column *column) {
    return sum_of_layers(column, CHART_LAYERS);
}

static const struct chart_column *highest_of(const struct chart *chart) {
    const struct chart_column *highest = chart->columns.items;
    FOR_EACH (column, chart->columns) {
        highest = total_of(column) > total_of(highest) ? column : highest;
    }
    return highest;
}

/* Returns the top of the scale: a round figure in the unit's own base. */
static double ceiling_of(const struct chart *chart, const char *unit) {
    double highest = GRID_LINES;
    FOR_EACH (column, chart->columns) {
        highest = fmax(highest, fmax(column->line, total_of(column)));
    }
    double base = strcmp(unit, "bytes") == 0 ? 1024 : 1000;
    double step = highest / GRID_LINES;
    double magnitude = pow(base, floor(log(step) / log(base)));
    magnitude *= pow(10, floor(log10(step / magnitude)));
    return GRID_LINES * ceil(step / magnitude) * magnitude;
}

static double y_of(double value, double ceiling) {
    return SIDE * (1 - value / ceiling);
}

static void begin(FILE *out, const char *description, double ceiling, const char *unit) {
    fprintf(out, "<div class=\"chart\" role=\"img\" aria-label=\"%s\"><div class=\"scale\">",
            markup_text(description));
    for (int i = GRID_LINES; i >= 0; i--) {
        fprintf(out, "<span>%s</span>", format_value(ceiling * i / GRID_LINES, unit));
    }
    fprintf(out, "</div><svg viewBox=\"0 0 %.0f %.0f\" preserveAspectRatio=\"none\">\n", SIDE,
            SIDE);
    for (int i = 0; i <= GRID_LINES; i++) {
        fprintf(out, "<path class=\"grid\" d=\"M0 %.0fH%.0f\"/>", SIDE * i / GRID_LINES, SIDE);
    }
}

static void write_tick(FILE *out, double share, const char *text) {
    fprintf(out, "<span style=\"--at:%.1f\">%s</span>", 100 * share, text);
}

void chart_write_bars(FILE *out, struct chart chart, const char *name, const char *(*label)(double),
                      const char *unit) {
    double ceiling = ceiling_of(&chart, unit);
    size_t count = chart.columns.count;
    const struct chart_column *highest = highest_of(&chart);
    begin(out,
          temp_format("%s. The highest bar is %s, at %s.", name,
                      format_value(total_of(highest), unit), label(highest->position)),
          ceiling, unit);
    double pitch = SIDE / (double)count;
    for (size_t i = 0; i < count; i++) {
        const struct chart_column *column = &chart.columns.items[i];
        for (size_t layer = 0; layer < CHART_LAYERS; layer++) {
            if (column->layers[layer] > 0) {
                fprintf(
                    out,
                    "<rect class=\"layer%zu\" x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\">"
                    "<title>%s, %s: %s</title></rect>\n",
                    layer, pitch * ((double)i + 0.05),
                    y_of(sum_of_layers(column, layer + 1), ceiling), 0.9 * pitch,
                    SIDE * column->layers[layer] / ceiling, markup_text(chart.layer_names[layer]),
                    label(column->position), format_value(column->layers[layer], unit));
            }
        }
    }
    fputs("</svg><div class=\"ticks\">", out);
    for (size_t i = 0; i < count; i += (count - 1) / MOST_LABELS + 1) {
        write_tick(out, ((double)i + 0.5) / (double)count, label(chart.columns.items[i].position));
    }
    fputs("</div></div>\n", out);
    free(chart.columns.items);
}

static double share_of(const struct chart *chart, double position) {
    double first = chart->columns.items[0].position;
    double span = chart->columns.items[chart->columns.count - 1].position - first;
    return span > 0 ? (position - first) / span : 0;
}

static double step_for(double span) {
    static const double steps[] = {1,   2,    5,    10,   15,   30,    60,    120,  300,
                                   600, 1200, 1800, 3600, 7200, 10800, 21600, 43200};
    double least = fmax(span / MOST_LABELS, 1e-3);
    for (size_t i = 0; least > 0.5 && i < COUNT_OF(steps); i++) {
        if (steps[i] > least) {
            return steps[i];
        }
    }
    double unit = least > 0.5 ? 86400 : 1;
    double magnitude = unit * pow(10, floor(log10(fmax(least / unit, unit > 1 ? 1 : 0))));
    return magnitude * (least < magnitude       ? 1
                        : least < 2 * magnitude ? 2
                        : least < 5 * magnitude ? 5
                                                : 10);
}

/* Labels would be long and alike if the chart begins late, so they then count from its first. */
static void write_time_ticks(FILE *out, const struct chart *chart) {
    double first = chart->columns.items[0].position;
    double last = chart->columns.items[chart->columns.count - 1].position;
    double step = step_for(last - first);
    double start = step * ceil(first / step);
    bool is_late = first > last - first;
    fputs("<div class=\"ticks\">", out);
    for (int i = 0; i <= MOST_LABELS && start + i * step <= last; i++) {
        write_tick(out, share_of(chart, start + i * step),
                   is_late ? temp_format("+%s", format_moment(i * step, step))
                           : format_moment(start + i * step, step));
    }
    fputs("</div>", out);
    if (is_late) {
        fprintf(out, "<div class=\"origin\">+0 is %s after the start</div>",
                format_moment(start, step));
    }
}

static void write_area(FILE *out, const struct chart *chart, size_t layer, double ceiling) {
    size_t count = chart->columns.count;
    fprintf(out, "<polygon class=\"layer%zu\" points=\"", layer);
    /* The outline runs along the top of the layer, and back along its bottom. */
    for (size_t i = 0; i < 2 * count; i++) {
        const struct chart_column *column =
            &chart->columns.items[i < count ? i : 2 * count - 1 - i];
        fprintf(out, "%.1f,%.0f ", SIDE * share_of(chart, column->position),
                y_of(sum_of_layers(column, layer + (i < count)), ceiling));
    }
    fprintf(out, "\"><title>%s</title></polygon>\n", markup_text(chart->layer_names[layer]));
}

/* It has gaps where it is not known, and a dot where just one point is. */
static void write_line(FILE *out, const struct chart *chart, double ceiling) {
    fputs("<path class=\"line\" d=\"", out);
    bool goes_on = false;
    FOR_EACH (column, chart->columns) {
        if (column->line > 0) {
            fprintf(out, goes_on ? "L%.1f %.0f" : "M%.1f %.0fh0",
                    SIDE * share_of(chart, column->position), y_of(column->line, ceiling));
        }
        goes_on = column->line > 0;
    }
    fputs("\"/>", out);
}

void chart_write_areas(FILE *out, struct chart chart, const char *name, double marked) {
    double ceiling = ceiling_of(&chart, "bytes");
    const struct chart_column *first = chart.columns.items;
    const struct chart_column *last = first + chart.columns.count - 1;
    begin(out,
          temp_format("%s. It goes from %s to %s in %s, and is %s at its highest.", name,
                      format_bytes(total_of(first)), format_bytes(total_of(last)),
                      format_duration(last->position - first->position),
                      format_bytes(total_of(highest_of(&chart)))),
          ceiling, "bytes");
    if (!isnan(marked)) {
        double x = SIDE * fmin(fmax(share_of(&chart, marked), 0), 1);
        fprintf(out, "<rect class=\"marked\" x=\"%.1f\" width=\"%.1f\" height=\"%.0f\"/>", x,
                SIDE - x, SIDE);
    }
    for (size_t layer = 0; layer < CHART_LAYERS; layer++) {
        if (chart.layer_names[layer]) {
            write_area(out, &chart, layer, ceiling);
        }
    }
    write_line(out, &chart, ceiling);
    fputs("</svg>", out);
    write_time_ticks(out, &chart);
    fputs("</div>\n", out);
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
