#include "analysis/dataset.h"

#include "analysis/blame.h"
#include "base/quantity.h"
#include "support/error.h"
#include "symbols/symbolizer.h"

#include <string.h>

static const char *list_types(const struct profile *profile) {
    const char *list = EMPTY_STRING;
    FOR_EACH (type, profile->types) {
        list = temp_format("%s%s%s", list, *list ? ", " : "", type->type);
    }
    return list;
}

bool dataset_require(const struct dataset *dataset, const char *type, const char *purpose) {
    FOR_EACH (profile, dataset->profiles) {
        if (profile_find_type(*profile, type) < 0) {
            return FAIL("%s: has no sample type %s%s. It has: %s", (*profile)->title, type, purpose,
                        list_types(*profile));
        }
    }
    return true;
}

static bool choose_type(struct dataset *dataset) {
    const struct profile *first = dataset->profiles.items[0];
    const char *wanted = dataset->wanted_type;
    uint64_t index;
    if (!wanted) {
        /* As in pprof, the default is the last sample type unless the file names another. */
        bool stated = profile_find_type(first, first->header.default_type) >= 0;
        wanted =
            stated ? first->header.default_type : first->types.items[first->types.count - 1].type;
    } else if (quantity_parse_count(wanted, &index) && index < first->types.count) {
        wanted = first->types.items[index].type;
    }
    if (!dataset_require(dataset, wanted, "")) {
        return false;
    }
    dataset->type = first->types.items[profile_find_type(first, wanted)];
    FOR_EACH (profile, dataset->profiles) {
        const char *unit = (*profile)->types.items[profile_find_type(*profile, wanted)].unit;
        if (strcmp(unit, dataset->type.unit) != 0) {
            return FAIL("%s: has %s in %s, but %s has it in %s", (*profile)->title, wanted, unit,
                        first->title, dataset->type.unit);
        }
    }
    return true;
}

static int by_process_and_time(const void *one, const void *other) {
    const struct profile *first = *(struct profile *const *)one;
    const struct profile *second = *(struct profile *const *)other;
    static const char *const keys[] = {FACT_STARTED, FACT_PID, FACT_UPTIME};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        int order =
            COMPARE(profile_number_fact(first, keys[i]), profile_number_fact(second, keys[i]));
        if (order != 0) {
            return order;
        }
    }
    return COMPARE(first->header.time, second->header.time);
}

static bool belong_together(const struct profile *one, const struct profile *other,
                            enum dataset_use use) {
    bool anonymous = !profile_fact(one, FACT_STARTED) && !profile_fact(other, FACT_STARTED);
    return use != DATASET_PAIR &&
           (profile_same_process(one, other) || (anonymous && use == DATASET_SERIES));
}

static void cut_stacks(const struct dataset *dataset, struct view *view) {
    if (dataset->cut == DATASET_CUT_TO_SITES) {
        blame_cut_to_sites(view, &dataset->wrappers);
    } else if (dataset->cut == DATASET_CUT_WRAPPERS && dataset->wrappers.alternatives.count > 0) {
        blame_cut_wrappers(view, &dataset->wrappers);
    }
}

static void add_series(struct dataset *dataset, struct symbolizer *symbolizer,
                       struct profile **first, struct profile **end,
                       const struct profile *counterpart) {
    struct series series = {NEW(struct view, (size_t)(end - first)), 0};
    for (; first < end; first++) {
        /* A pattern such as heap*.pb.gz names the latest dump twice. */
        if (first + 1 < end && (*first)->header.time != 0 &&
            by_process_and_time(first, first + 1) == 0) {
            continue;
        }
        if (symbolizer && !counterpart) {
            symbolizer_run(symbolizer, *first);
        }
        struct dropped_frames dropped;
        if (!dropped_frames_read(&dropped, *first)) {
            error_warn("%s: %s", (*first)->title, error_text());
        }
        struct view *view = &series.dumps[series.count++];
        view_build(view, *first,
                   &(struct view_options){&dataset->strings, &dataset->focus, &dataset->ignore,
                                          counterpart, &dropped, &dataset->hide,
                                          dataset->shown_depth});
        dropped_frames_free(&dropped);
        cut_stacks(dataset, view);
    }
    FOR_EACH (comment, series_latest(&series)->profile->comments) {
        if (strncmp(*comment, WARNING_PREFIX, strlen(WARNING_PREFIX)) == 0) {
            error_warn("%s: %s", series_latest(&series)->profile->title,
                       *comment + strlen(WARNING_PREFIX));
        }
    }
    VECTOR_PUSH(dataset->processes, series);
}

static void add_all_series(struct dataset *dataset, struct symbolizer *symbolizer,
                           enum dataset_use use) {
    if (use != DATASET_PAIR) {
        VECTOR_SORT(dataset->profiles, by_process_and_time);
    }
    struct profile **profiles = dataset->profiles.items;
    /* Each view of a pair depends on how far both could be symbolized. */
    for (size_t i = 0; use == DATASET_PAIR && symbolizer && i < dataset->profiles.count; i++) {
        symbolizer_run(symbolizer, profiles[i]);
    }
    for (size_t first = 0, end = 1; first < dataset->profiles.count; first = end++) {
        while (end < dataset->profiles.count &&
               belong_together(profiles[first], profiles[end], use)) {
            end++;
        }
        add_series(dataset, symbolizer, profiles + (use == DATASET_LATEST ? end - 1 : first),
                   profiles + end, use == DATASET_PAIR ? profiles[1 - first] : NULL);
    }
}

bool dataset_prepare(struct dataset *dataset, enum dataset_use use,
                     const struct debug_search *search) {
    if (!choose_type(dataset)) {
        return false;
    }
    struct symbolizer symbolizer = {.search = search,
                                    .skips_runtimes = !dataset->wants_runtime_lines};
    add_all_series(dataset, search ? &symbolizer : NULL, use);
    symbolizer_close(&symbolizer);
    return true;
}

void dataset_free(struct dataset *dataset) {
    FOR_EACH (process, dataset->processes) {
        for (size_t i = 0; i < process->count; i++) {
            view_free(&process->dumps[i]);
        }
        free(process->dumps);
    }
    FOR_EACH (profile, dataset->profiles) {
        profile_free(*profile);
    }
    free(dataset->processes.items);
    free(dataset->profiles.items);
    suppressions_free(&dataset->suppressions);
    string_pool_free(&dataset->strings);
    pattern_free(&dataset->focus);
    pattern_free(&dataset->ignore);
    pattern_free(&dataset->hide);
    pattern_free(&dataset->wrappers);
}
