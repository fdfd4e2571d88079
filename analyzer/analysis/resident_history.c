#include "analysis/resident_history.h"

#include "base/text.h"

/* The library keeps far fewer readings than this, and more add nothing to a trend or a chart. */
#define MOST_POINTS 256

static struct resident_point point_of(const struct resident_reading *reading) {
    return (struct resident_point){(double)reading->time / 1e3,
                                   (double)reading->bytes[RESIDENT_TOTAL],
                                   (double)reading->bytes[RESIDENT_SWAP]};
}

/* Moves past one reading and the space after it. A later release may give more figures. */
static bool parse_reading(const char **text, struct resident_reading *reading) {
    *reading = (struct resident_reading){0};
    if (!text_read_decimal(text, &reading->time)) {
        return false;
    }
    for (size_t figure = 0; **text == ':'; figure++) {
        uint64_t bytes;
        ++*text;
        if (text_read_decimal(text, &bytes) && figure < RESIDENT_PEAK) {
            resident_set(reading, (enum resident_figure)figure, bytes);
        }
    }
    bool has_ended = **text == ' ' || **text == '\0';
    *text += **text == ' ';
    return has_ended && resident_knows(reading, RESIDENT_TOTAL);
}

/* A history that is damaged anywhere is not trusted at all. */
static resident_points parse_history(const char *text) {
    resident_points points = {0};
    for (struct resident_reading reading; text && *text;) {
        if (!parse_reading(&text, &reading) || points.count == MOST_POINTS) {
            points.count = 0;
            break;
        }
        VECTOR_PUSH(points, point_of(&reading));
    }
    return points;
}

static int earliest_first(const void *one, const void *other) {
    return COMPARE(((const struct resident_point *)one)->seconds,
                   ((const struct resident_point *)other)->seconds);
}

resident_points resident_history_of_series(const struct series *series) {
    const struct profile *profile = series_latest(series)->profile;
    struct resident_reading latest = profile_resident(profile);
    if (latest.known == 0) {
        return (resident_points){0};
    }
    resident_points points = parse_history(profile_fact(profile, FACT_RESIDENT_HISTORY));
    for (size_t i = 0; i + 1 < series->count; i += series->count / MOST_POINTS + 1) {
        const struct resident_reading *earlier = &series->dumps[i].resident;
        if (earlier->known != 0) {
            VECTOR_PUSH(points, point_of(earlier));
        }
    }
    VECTOR_SORT(points, earliest_first);
    struct resident_point last = point_of(&latest);
    size_t kept = 0;
    FOR_EACH (point, points) {
        if (point->seconds < last.seconds &&
            (kept == 0 || point->seconds > points.items[kept - 1].seconds)) {
            points.items[kept++] = *point;
        }
    }
    points.count = kept;
    VECTOR_PUSH(points, last);
    return points;
}

double resident_history_at(const resident_points *points, double seconds) {
    size_t next = 0;
    while (next < points->count && points->items[next].seconds <= seconds) {
        next++;
    }
    if (next == 0) {
        return 0;
    }
    const struct resident_point *before = &points->items[next - 1];
    if (next == points->count) {
        return before->resident;
    }
    double share = (seconds - before->seconds) / (before[1].seconds - before->seconds);
    return before->resident + share * (before[1].resident - before->resident);
}
