/* A curve in lines of text. The results are temporary strings. */
#ifndef HEAPPROF_RENDER_SPARKLINE_H
#define HEAPPROF_RENDER_SPARKLINE_H

#include "analysis/curve.h"

/* Draws the curve from this time to its end. The scale begins at zero or, if `from_lowest` is set,
 * at the lowest value shown. */
const char *sparkline_draw(const struct curve *curve, double from, bool from_lowest);

/* Takes the live bytes at even steps, from this time to the curve's end. */
void sparkline_sample(const struct curve *curve, double from, double *values, size_t count);
/* Draws one of the rows of a taller chart, with a column for each value. Row 0 is the lowest. */
const char *sparkline_draw_row(const double *values, size_t count, double low, double high, int row,
                               int rows);

#endif
