#include "render/sparkline.h"

#include <math.h>

#define COLUMNS 12
#define LEVELS 8

static const char *const BARS[LEVELS] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};

const char *sparkline_draw(const struct curve *curve, double from, bool from_lowest) {
    double values[COLUMNS];
    double low = from_lowest ? INFINITY : 0;
    double high = 0;
    for (int i = 0; i < COLUMNS; i++) {
        double seconds = from + (curve_last(curve)->seconds - from) * (i + 1) / COLUMNS;
        values[i] = (i + 1 < COLUMNS ? curve_at(curve, seconds) : *curve_last(curve)).live.bytes;
        low = fmin(low, values[i]);
        high = fmax(high, values[i]);
    }
    const char *line = EMPTY_STRING;
    for (int i = 0; i < COLUMNS; i++) {
        double share = high > low ? (values[i] - low) / (high - low) : 0;
        line = temp_format("%s%s", line, BARS[lround(share * (LEVELS - 1))]);
    }
    return line;
}
