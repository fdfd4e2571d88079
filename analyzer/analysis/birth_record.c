#include "analysis/birth_record.h"

#include "profile/birth.h"

#include <math.h>

/* A buffer that doubles has passed through this many size classes, and is one of a few blocks. */
#define CLASSES_OF_A_BUFFER 5
#define MOST_BUFFERS 4

/* Bit N is set for size class 2^N. */
struct classes {
    uint64_t ever, live;
};

/* Returns when the trend's last step began, or INFINITY without a trend. */
static double late_start(const struct timeline *timeline) {
    return timeline->trend_count > 0 ? series_seconds(timeline->series, timeline->trend_dumps[1])
                                     : INFINITY;
}

/* Returns the middle of the step that the label was rounded down to. */
static double birth_seconds(int64_t born, double end) {
    double step = (double)birth_step((uint64_t)born);
    return fmin(end, ((double)born / 1e3 + fmin(((double)born + step) / 1e3, end)) / 2);
}

static void add_to_trend(struct birth_record *record, const struct holding *holding) {
    const struct held_dump *dump = holding->dump;
    const struct timeline *timeline = dump->timeline;
    struct estimate live = holding_value(holding, dump->live);
    for (size_t i = 0; timeline->trend_count > 0 && i < COUNT_OF(record->points); i++) {
        if (timeline->trend_dumps[i] == dump->index) {
            estimate_add(&record->points[i].live, &live);
            record->points[i].allocated += (double)holding_value(holding, dump->allocated).value;
            record->point_count = timeline->trend_count > record->point_count
                                      ? timeline->trend_count
                                      : record->point_count;
            record->late_seconds =
                fmax(record->late_seconds, series_length(timeline->series) - late_start(timeline));
        }
    }
}

static void add_latest(struct birth_record *record, struct classes *classes,
                       const struct holding *holding) {
    const struct held_dump *dump = holding->dump;
    struct estimate live = holding_value(holding, dump->live);
    estimate_add(&record->live, &live);
    record->live_objects += (double)holding_value(holding, dump->objects).value;
    record->allocated += (double)holding_value(holding, dump->allocated).value;
    uint64_t class = UINT64_C(1) << view_size_exponent(holding->row);
    classes->ever |= class;
    classes->live |= live.value > 0 ? class : 0;

    double end = series_length(dump->timeline->series);
    record->seconds = fmax(record->seconds, end);
    struct estimate born = holding_value(holding, dump->born);
    if (holding->row->born >= 0 && born.value > 0 && end > 0) {
        double seconds = birth_seconds(holding->row->born, end);
        VECTOR_PUSH(record->cohorts, {seconds / end, born.samples, (double)born.value});
        if (seconds > late_start(dump->timeline) && seconds / end <= BIRTH_RECORD_RECENT) {
            record->born_in_late += (double)born.value;
        }
    }
}

static int oldest_first(const void *one, const void *other) {
    return COMPARE(((const struct cohort *)one)->when, ((const struct cohort *)other)->when);
}

struct birth_record birth_record_of_holdings(const holding_set *set) {
    struct birth_record record = {0};
    struct classes classes = {0};
    struct time_span span = {0};
    FOR_EACH (holding, *set) {
        const struct timeline *timeline = (*holding)->dump->timeline;
        add_to_trend(&record, *holding);
        if ((*holding)->dump->is_latest) {
            add_latest(&record, &classes, *holding);
            series_cover(&span, timeline->series, 0, series_length(timeline->series));
        }
    }
    record.span_seconds = span.to - span.from;
    record.holds_enlarged_buffer = __builtin_popcountll(classes.ever) >= CLASSES_OF_A_BUFFER &&
                                   classes.live > classes.ever / 2 &&
                                   record.live_objects <= MOST_BUFFERS;
    VECTOR_SORT(record.cohorts, oldest_first);
    return record;
}
