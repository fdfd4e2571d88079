/* The report's charts, as SVG elements. chart_write_bars and chart_write_areas free their chart. */
#ifndef HEAPPROF_RENDER_CHART_H
#define HEAPPROF_RENDER_CHART_H

#include "analysis/charts.h"

/* Draws stacked bars. `label` spells a column's position. */
void chart_write_bars(FILE *out, struct chart chart, const char *(*label)(double),
                      const char *unit);
/* Draws stacked areas of bytes over seconds, with the line over them. */
void chart_write_areas(FILE *out, struct chart chart, const char *line_name);
void chart_write_legend(FILE *out, const struct chart *chart, const char *line_name);

#endif
