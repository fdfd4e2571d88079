/* A curve in one line of text. */
#ifndef HEAPPROF_RENDER_SPARKLINE_H
#define HEAPPROF_RENDER_SPARKLINE_H

#include "analysis/curve.h"

/* Draws the curve from this time to its end. The scale begins at zero or, if `from_lowest` is set,
 * at the lowest value shown. */
const char *sparkline_draw(const struct curve *curve, double from, bool from_lowest);

#endif
