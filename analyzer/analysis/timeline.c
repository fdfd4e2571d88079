#include "analysis/timeline.h"

#include <math.h>

/* Reading a dump takes time, and more of them than this add nothing to a verdict or a chart. */
#define MOST_DUMPS 64

static void plan_trend(struct timeline *timeline) {
    const struct series *series = &timeline->series;
    uint32_t last = (uint32_t)series->count - 1;
    double end = series_seconds(series, last);
    bool dated = series_facts(series)->uptime >= 0;
    uint32_t first = 0;
    while (dated && first < last && series_seconds(series, first) < TIMELINE_WARM_UP * end) {
        first++;
    }
    double halfway = (series_seconds(series, first) + end) / 2;
    uint32_t middle = first;
    for (uint32_t i = first + 1; i < last; i++) {
        if (middle == first || fabs(series_seconds(series, i) - halfway) <
                                   fabs(series_seconds(series, middle) - halfway)) {
            middle = i;
        }
    }
    timeline->trend_count = first == last ? 0 : middle == first ? 2 : 3;
    timeline->trend_dumps[0] = first;
    timeline->trend_dumps[1] = middle;
    timeline->trend_dumps[2] = last;
}

static void add_dumps(struct timeline *timeline) {
    uint32_t count = (uint32_t)timeline->series.count;
    uint32_t stride = (count - 1) / MOST_DUMPS + 1;
    for (uint32_t dump = 0; dump < count; dump++) {
        if (dump % stride == 0 || dump + 2 >= count || dump == timeline->trend_dumps[0] ||
            dump == timeline->trend_dumps[1]) {
            VECTOR_PUSH(timeline->instants,
                        {series_seconds(&timeline->series, dump), TIMELINE_NO_MOMENT, dump});
        }
    }
}

static void add_moments(struct timeline *timeline, const struct profile *profile, double end) {
    int64_t previous = -1;
    for (uint32_t i = 0; i < profile->moments.count; i++) {
        int64_t time = profile->moments.items[i];
        if (time > previous && (double)time / 1e3 < end) {
            VECTOR_PUSH(timeline->instants,
                        {(double)time / 1e3, i, (uint32_t)timeline->series.count - 1});
            previous = time;
        }
    }
}

/* Returns the index of the first moment after the row last rose, which is the number of moments if
 * that was after the last. */
static size_t after_last_rise(const struct profile *profile, const struct sample *sample,
                              int64_t mapped) {
    size_t index = 0;
    double kept = 0;
    for (uint32_t i = 0; i < sample->note_count; i++) {
        const struct note *note = &profile->notes.items[sample->first_note + i];
        if ((note->kind == NOTE_STILL_LIVE || note->kind == NOTE_SINCE_FREED) && note->value > 0 &&
            note->index < profile->moments.count) {
            index = note->index > index ? note->index : index;
            kept += note->kind == NOTE_STILL_LIVE ? (double)note->value : 0;
        }
    }
    return kept < (double)mapped ? profile->moments.count : index;
}

/* Returns the seconds at the start of the last bin in which a mapping or a thread was made. */
static double last_mapping_seconds(const struct profile *profile) {
    int type = profile_find_type(profile, SAMPLE_MAPPED_SPACE);
    size_t last = 0;
    for (size_t i = 0; type >= 0 && i < profile->samples.count; i++) {
        const struct sample *sample = &profile->samples.items[i];
        if (profile_kind_of_sample(profile, sample) != SITE_HEAP) {
            size_t index = after_last_rise(
                profile, sample, profile->values.items[i * profile->types.count + (size_t)type]);
            last = index > last ? index : last;
        }
    }
    return last > 0 ? (double)profile->moments.items[last - 1] / 1e3 : 0;
}

static int earliest_first(const void *one, const void *other) {
    const struct instant *first = one;
    const struct instant *second = other;
    int order = COMPARE(first->seconds, second->seconds);
    return order ? order : COMPARE(first->dump, second->dump);
}

struct timeline *timeline_of_series(const struct series *series) {
    const struct profile *profile = series_latest(series)->profile;
    double end = series_length(series);
    int64_t last_sample = profile_number_fact(profile, FACT_LAST_SAMPLE);
    struct timeline *timeline = NEW(struct timeline, 1);
    *timeline = (struct timeline){
        .series = *series,
        .resident = resident_history_of_series(series),
        .has_history = series_facts(series)->has_history,
        .exited = profile_was_dumped_for(profile, DUMP_EXIT),
        .busy_until = last_sample >= 0 ? fmin((double)last_sample / 1e3, end) : end};
    timeline->mapped_busy_until =
        fmax(timeline->busy_until, fmin(last_mapping_seconds(profile), end));
    FOR_EACH (moment, profile->moments) {
        VECTOR_PUSH(timeline->moments, *moment);
    }
    plan_trend(timeline);
    add_dumps(timeline);
    if (timeline->has_history) {
        add_moments(timeline, profile, end);
    }
    VECTOR_SORT(timeline->instants, earliest_first);
    return timeline;
}

void timeline_free(struct timeline *timeline) {
    free(timeline->resident.items);
    free(timeline->moments.items);
    free(timeline->instants.items);
    free(timeline);
}
