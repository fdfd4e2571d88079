/* Charts. Only their shapes stretch with the window: the labels are ordinary text beside them. */
#ifndef HEAPPROF_PAGE_CHART_H
#define HEAPPROF_PAGE_CHART_H

#include "analysis/charts.h"

/* The functions that draw a chart free it. Each `name` is printable, and is what a screen reader
 * says before the chart's main figures. */

/* Draws stacked bars. `label` spells a column's position. */
void chart_write_bars(FILE *out, struct chart chart, const char *name, const char *(*label)(double),
                      const char *unit);
/* Draws stacked areas of bytes over seconds, with the line over them. It needs two columns. The
 * time from `marked` on is shaded, unless that is NAN. */
void chart_write_areas(FILE *out, struct chart chart, const char *name, double marked);
void chart_write_legend(FILE *out, const struct chart *chart, const char *line_name);

#endif
