#include "analysis/survey.h"

#include "model/account.h"

#include <string.h>

static uint64_t resident_bytes(const struct series *process) {
    return series_facts(process)->resident.bytes[RESIDENT_TOTAL];
}

static int largest_first(const void *one, const void *other) {
    const struct surveyed_process *first = one;
    const struct surveyed_process *second = other;
    int order = COMPARE(resident_bytes(second->series), resident_bytes(first->series));
    order = order ? order : COMPARE(second->live.value, first->live.value);
    return order ? order : COMPARE(first->series, second->series);
}

/* All analyses take a process while it is in memory, so that its files are read only once more. */
static void add_process(struct survey *survey, const struct series *process) {
    leaks_add(&survey->leaks, process);
    churn_add(&survey->churn, process, true);
    calendar_add_resident(&survey->calendar, process, survey->resident);
    const struct view *view = series_latest(process);
    flame_add(&survey->flame, view, false);
    for (uint32_t i = 0; i < survey->flame.type_count; i++) {
        top_add(&survey->tops[i], process);
    }
    charts_add_sizes(&survey->live_sizes, view);
    charts_add_sizes(&survey->sizes, view);
    remarks_add(&survey->remarks, view->profile);
    struct surveyed_process surveyed = {
        process, .profiler_bytes = profile_number_fact(view->profile, FACT_PROFILER_BYTES)};
    estimate_add_view(&surveyed.live, view, sample_type_name(SAMPLE_INUSE_SPACE));
    VECTOR_PUSH(survey->processes, surveyed);
    if (account_read(&(struct account){0}, view->profile) &&
        (!survey->accounted || resident_bytes(process) > resident_bytes(survey->accounted))) {
        survey->accounted = process;
    }
}

void survey_make(struct survey *survey, const struct dataset *dataset) {
    *survey = (struct survey){.dataset = dataset,
                              .calendar = calendar_of_processes(&dataset->processes),
                              .leaks = leaks_begin(&dataset->wrappers, &dataset->suppressions),
                              .churn = churn_begin(&dataset->wrappers),
                              .live_sizes.type = sample_type_name(SAMPLE_INUSE_SPACE),
                              .sizes.type = sample_type_name(SAMPLE_ALLOC_OBJECTS),
                              .longest_first = series_longest_first(&dataset->processes)};
    survey->flame = (struct flame){survey->types, dataset_list_types(dataset, survey->types)};
    survey->resident = NEW(double, survey->calendar.seconds.count);
    leaks_keep_calendar(&survey->leaks, &survey->calendar);
    for (uint32_t i = 0; i < survey->flame.type_count; i++) {
        survey->tops[i] = top_begin(survey->types[i], GRAIN_FUNCTION);
    }
    FOR_EACH (process, survey->longest_first) {
        add_process(survey, process);
    }
    leaks_finish(&survey->leaks);
    churn_finish(&survey->churn);
    flame_finish(&survey->flame);
    for (uint32_t i = 0; i < survey->flame.type_count; i++) {
        top_finish(&survey->tops[i], false);
    }
    VECTOR_SORT(survey->processes, largest_first);
}

void survey_free(struct survey *survey) {
    for (uint32_t i = 0; i < survey->flame.type_count; i++) {
        free(survey->tops[i].entries.items);
    }
    flame_free(&survey->flame);
    leaks_free(&survey->leaks);
    churn_free(&survey->churn);
    free(survey->calendar.seconds.items);
    remarks_free(&survey->remarks);
    free(survey->resident);
    free(survey->processes.items);
    free(survey->longest_first.items);
}

const struct top *survey_top(const struct survey *survey, const char *type) {
    for (uint32_t i = 0; i < survey->flame.type_count; i++) {
        if (strcmp(survey->types[i].type, type) == 0) {
            return &survey->tops[i];
        }
    }
    return NULL;
}
