#include "support/format.h"

#include "support/temp.h"

#include <math.h>
#include <string.h>

struct scale {
    double size;
    const char *suffix;
};

static const struct scale BYTES[] = {{1, " B"},
                                     {0x1p10, " KiB"},
                                     {0x1p20, " MiB"},
                                     {0x1p30, " GiB"},
                                     {0x1p40, " TiB"},
                                     {0x1p50, " PiB"},
                                     {0}};
static const struct scale COUNTS[] = {{1, ""},    {1e3, "k"},  {1e6, "M"},
                                      {1e9, "G"}, {1e12, "T"}, {0}};
static const struct scale TIMES[] = {{1e-9, " ns"}, {1e-6, " us"}, {1e-3, " ms"}, {1, " s"},
                                     {60, " min"},  {3600, " h"},  {86400, " d"}, {0}};

static const char *format_scaled(double value, const struct scale *scale) {
    while (scale[1].size != 0 && fabs(value) >= scale[1].size) {
        scale++;
    }
    double number = value / scale->size;
    int decimals = number == round(number) || fabs(number) >= 99.95 ? 0
                   : fabs(number) >= 9.995                          ? 1
                                                                    : 2;
    return value == 0 ? temp_copy("0") : temp_format("%.*f%s", decimals, number, scale->suffix);
}

const char *format_bytes(double bytes) {
    return format_scaled(round(bytes), BYTES);
}

const char *format_count(double count) {
    return format_scaled(fabs(count) >= 10 ? round(count) : count, COUNTS);
}

const char *format_seconds(double seconds) {
    return format_scaled(seconds, TIMES);
}

const char *format_duration(double seconds) {
    return format_seconds(round(1e3 * fmax(seconds, 1e-3)) / 1e3);
}

const char *format_moment(double seconds, double step) {
    static const struct scale units[] = {{86400, " d"}, {3600, " h"}, {60, " min"}};
    int decimals = (int)fmin(fmax(ceil(-log10(step) - 1e-9), 0), 3);
    double precision = pow(10, -decimals);
    for (size_t i = COUNT_OF(units); i-- > 0;) {
        precision = step >= units[i].size ? units[i].size : precision;
    }
    double rest = precision * round(seconds / precision);
    const char *text = "";
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        double count = floor(rest / units[i].size + 1e-9);
        if (count > 0) {
            text = temp_format("%s %.0f%s", text, count, units[i].suffix);
            rest -= count * units[i].size;
        }
    }
    if (rest > precision / 2) {
        text = rest < 1 - precision / 2 && !*text ? temp_format(" %.0f ms", 1e3 * rest)
                                                  : temp_format("%s %.*f s", text, decimals, rest);
    }
    return *text ? text + 1 : temp_copy("0");
}

const char *format_value(double value, const char *unit) {
    static const struct scale times[] = {
        {1e-9, "nanoseconds"}, {1e-6, "microseconds"}, {1e-3, "milliseconds"}, {1, "seconds"}};
    for (size_t i = 0; i < COUNT_OF(times); i++) {
        if (strcmp(unit, times[i].suffix) == 0) {
            return format_seconds(value * times[i].size);
        }
    }
    return strcmp(unit, "bytes") == 0 ? format_bytes(value) : format_count(round(value));
}

const char *format_change(double value, const char *unit) {
    return temp_format("%s%s", value >= 0.5 ? "+" : "", format_value(value, unit));
}

const char *format_share(double part, double whole) {
    return whole == 0 ? temp_copy("-") : temp_format("%.1f%%", 100 * part / whole);
}
