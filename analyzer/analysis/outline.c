#include "analysis/outline.h"

#include "support/format.h"

#include <math.h>

/* A rise of less than this share of a climb does not show that the climb goes on. */
#define NOTICEABLE 0.02
/* Sums of weights are not exact to the last digit. */
#define ROUNDING 0.5

struct outline outline_of_curve(const struct curve *curve, size_t end) {
    struct outline outline = {.curve = curve, .end = end, .floors = NEW(double, end + 1)};
    outline.warm = curve_index_at(curve, TIMELINE_WARM_UP * outline_length(&outline));
    double floor = outline_live(&outline, end);
    for (size_t i = end + 1; i-- > 0;) {
        double live = outline_live(&outline, i);
        floor = live < floor - ROUNDING ? live : floor;
        outline.floors[i] = floor;
        if (i >= outline.warm && live > floor + ROUNDING) {
            outline.largest_fall = fmax(outline.largest_fall, live - floor);
        }
    }
    return outline;
}

const char *outline_time_since(const struct outline *outline, size_t index) {
    return format_duration(outline_length(outline) - outline_seconds(outline, index));
}

size_t outline_index(const struct outline *outline, double share) {
    double seconds = share * outline_length(outline);
    size_t before = curve_index_at(outline->curve, seconds);
    if (before >= outline->end) {
        return outline->end;
    }
    return before + (outline_seconds(outline, before + 1) - seconds <
                     seconds - outline_seconds(outline, before));
}

size_t outline_trough(const struct outline *outline, size_t first, size_t last) {
    size_t found = first;
    for (size_t i = first; i <= last; i++) {
        found = outline_live(outline, i) < outline_live(outline, found) ? i : found;
    }
    return found;
}

size_t outline_peak(const struct outline *outline, size_t first, size_t last) {
    size_t found = first;
    for (size_t i = first; i <= last; i++) {
        found = outline_live(outline, i) > outline_live(outline, found) ? i : found;
    }
    return found;
}

double outline_mean(const struct outline *outline, size_t first, size_t last) {
    double area = 0;
    for (size_t i = first; i < last; i++) {
        area += (outline_live(outline, i) + outline_live(outline, i + 1)) / 2 *
                (outline_seconds(outline, i + 1) - outline_seconds(outline, i));
    }
    double seconds = outline_seconds(outline, last) - outline_seconds(outline, first);
    return seconds > 0 ? area / seconds : outline_live(outline, first);
}

struct climb outline_climb(const struct outline *outline, size_t first, size_t last) {
    const double *floors = outline->floors;
    double noticeable = NOTICEABLE * (floors[last] - floors[first]);
    struct climb climb = {.top = first};
    for (size_t i = first + 1; i <= last; i++) {
        climb.rises += floors[i] > floors[i - 1];
        climb.largest_rise = fmax(climb.largest_rise, floors[i] - floors[i - 1]);
        if (floors[i] > floors[climb.top] + noticeable) {
            /* The wait for the first rise is no gap. */
            size_t since = climb.top == first ? i - 1 : climb.top;
            climb.longest_gap = fmax(climb.longest_gap,
                                     outline_seconds(outline, i) - outline_seconds(outline, since));
            climb.top = i;
        }
    }
    return climb;
}
