#include "analysis/series.h"

#include <math.h>

double series_seconds(const struct series *series, size_t index) {
    const struct dump *dump = &series->dumps[index];
    /* The uptime is rounded down. */
    return dump->uptime >= 0 ? ((double)dump->uptime + 0.5) / 1e3
                             : ((double)dump->time - (double)series->dumps[0].time) / 1e9;
}

static int longest_first(const void *one, const void *other) {
    const struct series *first = one;
    const struct series *second = other;
    int order = COMPARE(series_length(second), series_length(first));
    return order ? order : COMPARE(first->dumps, second->dumps);
}

series_vector series_longest_first(const series_vector *processes) {
    series_vector sorted = {0};
    FOR_EACH (process, *processes) {
        VECTOR_PUSH(sorted, *process);
    }
    VECTOR_SORT(sorted, longest_first);
    return sorted;
}

void series_cover(struct time_span *span, const struct series *series, double from, double to) {
    double started = (double)series_facts(series)->started / 1e9;
    series_join_spans(span, (struct time_span){started + from, started + to, true});
}

void series_join_spans(struct time_span *span, struct time_span more) {
    if (span->is_set && more.is_set) {
        *span = (struct time_span){fmin(span->from, more.from), fmax(span->to, more.to), true};
    } else if (more.is_set) {
        *span = more;
    }
}
