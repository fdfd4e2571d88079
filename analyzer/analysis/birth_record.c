#include "analysis/birth_record.h"

#include "profile/birth.h"

#include <math.h>

/* A buffer that doubles has passed through this many size classes, and is one of a few blocks. */
#define CLASSES_OF_A_BUFFER 5
#define MOST_BUFFERS 4
/* A pool tells births apart to this many parts of the run. The rules' thresholds and the columns of
 * the report's chart all lie between two parts. */
#define PARTS_OF_A_POOL 100

/* Returns when the trend's last step began, or INFINITY without a trend. */
static double late_start(const struct timeline *timeline) {
    return timeline->trend_count > 0 ? series_seconds(&timeline->series, timeline->trend_dumps[1])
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
                fmax(record->late_seconds, series_length(&timeline->series) - late_start(timeline));
        }
    }
}

static void add_latest(struct birth_record *record, const struct holding *holding) {
    const struct held_dump *dump = holding->dump;
    struct estimate live = holding_value(holding, dump->live);
    estimate_add(&record->live, &live);
    record->live_objects += (double)holding_value(holding, dump->objects).value;
    record->allocated += (double)holding_value(holding, dump->allocated).value;
    uint64_t class = UINT64_C(1) << view_size_exponent(holding->row);
    record->classes_ever |= class;
    record->classes_live |= live.value > 0 ? class : 0;

    double end = series_length(&dump->timeline->series);
    record->seconds = fmax(record->seconds, end);
    series_cover(&record->span, &dump->timeline->series, 0, end);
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

static void add_pool(struct birth_record *record, const struct birth_record *pool) {
    estimate_add(&record->live, &pool->live);
    record->live_objects += pool->live_objects;
    record->allocated += pool->allocated;
    record->seconds = fmax(record->seconds, pool->seconds);
    series_join_spans(&record->span, pool->span);
    record->classes_ever |= pool->classes_ever;
    record->classes_live |= pool->classes_live;
    FOR_EACH (cohort, pool->cohorts) {
        VECTOR_PUSH(record->cohorts, *cohort);
    }
    for (size_t i = 0; i < COUNT_OF(record->points); i++) {
        estimate_add(&record->points[i].live, &pool->points[i].live);
        record->points[i].allocated += pool->points[i].allocated;
    }
    record->point_count =
        pool->point_count > record->point_count ? pool->point_count : record->point_count;
    record->late_seconds = fmax(record->late_seconds, pool->late_seconds);
    record->born_in_late += pool->born_in_late;
}

static void add_holdings(struct birth_record *record, const holding_set *set) {
    FOR_EACH (holding, *set) {
        if ((*holding)->pool) {
            add_pool(record, (*holding)->pool->births);
            continue;
        }
        add_to_trend(record, *holding);
        if ((*holding)->dump->is_latest) {
            add_latest(record, *holding);
        }
    }
}

struct birth_record birth_record_of_holdings(const holding_set *set) {
    struct birth_record record = {0};
    add_holdings(&record, set);
    record.span_seconds = record.span.to - record.span.from;
    record.holds_enlarged_buffer =
        __builtin_popcountll(record.classes_ever) >= CLASSES_OF_A_BUFFER &&
        record.classes_live > record.classes_ever / 2 && record.live_objects <= MOST_BUFFERS;
    VECTOR_SORT(record.cohorts, oldest_first);
    return record;
}

void birth_record_add_to_pool(struct birth_record *record, const holding_set *set) {
    add_holdings(record, set);
    if (record->cohorts.count <= (size_t)2 * PARTS_OF_A_POOL) {
        return;
    }
    VECTOR_SORT(record->cohorts, oldest_first);
    struct cohort *last = record->cohorts.items;
    for (size_t i = 1; i < record->cohorts.count; i++) {
        struct cohort next = record->cohorts.items[i];
        if (floor(next.when * PARTS_OF_A_POOL) != floor(last->when * PARTS_OF_A_POOL)) {
            *++last = next;
            continue;
        }
        last->samples += next.samples;
        last->bytes += next.bytes;
        last->when += (next.when - last->when) * next.bytes / last->bytes;
    }
    record->cohorts.count = (size_t)(last - record->cohorts.items) + 1;
}
