#include "analysis/calendar.h"

#include <math.h>

/* A history has 16 moments in the second half of a life, so this is ample for one that is short. */
#define EVEN_COLUMNS 161
/* Uptimes are known to the millisecond. */
#define PRECISION 1e-3

static void add_column(struct calendar *calendar, double seconds) {
    size_t count = calendar->seconds.count;
    if (count == 0 || seconds > calendar->seconds.items[count - 1]) {
        VECTOR_PUSH(calendar->seconds, seconds);
    }
}

static void add_instants(struct calendar *calendar, const struct series *process) {
    struct timeline *timeline = timeline_of_series(process);
    if (timeline->has_history) {
        add_column(calendar, 0);
    }
    FOR_EACH (instant, timeline->instants) {
        add_column(calendar, instant->seconds);
    }
    timeline_free(timeline);
}

struct calendar calendar_of_processes(const series_vector *processes) {
    struct time_span span = {0};
    FOR_EACH (process, *processes) {
        series_cover(&span, process, 0, series_length(process));
    }
    struct calendar calendar = {span.from};
    if (processes->count == 1) {
        add_instants(&calendar, &processes->items[0]);
        return calendar;
    }
    /* Without a history, nothing is known of the time before a process's first dump. */
    struct time_span known = {0};
    FOR_EACH (process, *processes) {
        series_cover(&known, process,
                     series_facts(process)->has_history ? 0 : series_seconds(process, 0),
                     series_length(process));
    }
    for (int i = 0; i < EVEN_COLUMNS; i++) {
        add_column(&calendar,
                   known.from - span.from + (known.to - known.from) * i / (EVEN_COLUMNS - 1));
    }
    return calendar;
}

/* Returns the process's age at the column, or NAN if it was not there. */
static double age_at(const struct calendar *calendar, const struct series *process, size_t column) {
    struct time_span life = {0};
    series_cover(&life, process, 0, 0);
    double age = calendar->seconds.items[column] - (life.from - calendar->origin);
    double length = series_length(process);
    if (age < 0 || (series_facts(process)->has_ended && age > length + PRECISION)) {
        return NAN;
    }
    return column + 1 == calendar->seconds.count ? length : fmin(age, length);
}

static void add_process(const struct calendar *calendar, const holding_set *rows,
                        struct calendar_point *sums) {
    const struct timeline *timeline = rows->items[0]->dump->timeline;
    struct curve curve = curve_of_holdings(rows);
    double first = curve.points.items[0].seconds;
    for (size_t i = 0; i < calendar->seconds.count; i++) {
        double age = age_at(calendar, &timeline->series, i);
        if (!isnan(age)) {
            /* A process begins with nothing. */
            double share = age < first && timeline->has_history ? age / first : 1;
            struct curve_point point = curve_at(&curve, age);
            sums[i].live += share * fmax(point.live.bytes, 0);
            sums[i].kept += share * fmax(point.kept.bytes, 0);
            sums[i].sampling_variance += share * fmax(point.live.sampling_variance, 0);
        }
    }
    free(curve.points.items);
}

void calendar_add_holdings(const struct calendar *calendar, const holding_set *set,
                           struct calendar_point *sums) {
    for (size_t first = 0, count; first < set->count; first += count) {
        count = holdings_count_of_part(set, first);
        const struct pool *pool = set->items[first]->pool;
        if (!pool) {
            add_process(calendar, &(holding_set){set->items + first, count, 0}, sums);
        }
        for (size_t i = 0; pool && i < calendar->seconds.count; i++) {
            sums[i].live += pool->by_calendar[i].live;
            sums[i].kept += pool->by_calendar[i].kept;
            sums[i].sampling_variance += pool->by_calendar[i].sampling_variance;
        }
    }
}

void calendar_add_resident(const struct calendar *calendar, const struct series *process,
                           double *sums) {
    resident_points history = resident_history_of_series(process);
    for (size_t i = 0; i < calendar->seconds.count; i++) {
        double age = age_at(calendar, process, i);
        if (!isnan(age)) {
            double bytes = resident_history_at(&history, age);
            sums[i] += bytes > 0 ? bytes : NAN;
        }
    }
    free(history.items);
}
