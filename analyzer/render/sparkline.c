#include "render/sparkline.h"

#include <math.h>
#include <string.h>

#define COLUMNS 12
#define LEVELS 8

static const char *const BARS[LEVELS + 1] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};

void sparkline_sample(const struct curve *curve, double from, double *values, size_t count) {
    for (size_t i = 0; i < count; i++) {
        double seconds =
            from + (curve_last(curve)->seconds - from) * (double)(i + 1) / (double)count;
        values[i] = (i + 1 < count ? curve_at(curve, seconds) : *curve_last(curve)).live.bytes;
    }
}

const char *sparkline_draw_row(const double *values, size_t count, double low, double high, int row,
                               int rows) {
    char *line = NEW(char, count *strlen(BARS[LEVELS]) + 1);
    char *end = line;
    for (size_t i = 0; i < count; i++) {
        double share = high > low ? fmax(values[i] - low, 0) / (high - low) : 0;
        long level = 1 + lround(share * (rows * LEVELS - 1)) - (long)row * LEVELS;
        end = stpcpy(end, BARS[level < 0 ? 0 : level > LEVELS ? LEVELS : level]);
    }
    const char *text = temp_copy(line);
    free(line);
    return text;
}

const char *sparkline_draw(const struct curve *curve, double from, bool from_lowest) {
    double values[COLUMNS];
    sparkline_sample(curve, from, values, COLUMNS);
    double low = from_lowest ? INFINITY : 0;
    double high = 0;
    for (int i = 0; i < COLUMNS; i++) {
        low = fmin(low, values[i]);
        high = fmax(high, values[i]);
    }
    return sparkline_draw_row(values, COLUMNS, low, high, 0, 1);
}
