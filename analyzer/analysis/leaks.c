#include "analysis/leaks.h"

#include "profile/birth.h"
#include "symbols/demangle.h"

#include <math.h>
#include <string.h>

#define CLASSES_OF_A_BUFFER 5

/* Bit N is set for size class 2^N. */
struct classes {
    uint64_t ever, live;
};

struct finding {
    struct leaks leaks;
    struct sites sites;
    const struct suppressions *suppressions;
    VECTOR(struct classes) classes;
};

enum row_status { COUNTED, SUPPRESSED, KEPT_BY_RUNTIME };

/* The dumps of a process that its trend is drawn through. */
struct plan {
    size_t count;
    size_t dumps[3];
};

static struct plan plan_trend(const struct series *series) {
    size_t last = series->count - 1;
    double end = series_seconds(series, last);
    bool dated = profile_number_fact(series_latest(series)->profile, FACT_UPTIME) >= 0;
    size_t first = 0;
    while (dated && first < last && series_seconds(series, first) < VERDICT_WARM_UP * end) {
        first++;
    }
    double halfway = (series_seconds(series, first) + end) / 2;
    size_t middle = first;
    for (size_t i = first + 1; i < last; i++) {
        if (middle == first || fabs(series_seconds(series, i) - halfway) <
                                   fabs(series_seconds(series, middle) - halfway)) {
            middle = i;
        }
    }
    return (struct plan){first == last ? 0 : middle == first ? 2 : 3, {first, middle, last}};
}

static bool is_suppressed(const struct suppressions *suppressions, const struct frame *frame) {
    return suppressions_match(suppressions, frame->function) ||
           suppressions_match(suppressions, frame->file) ||
           suppressions_match(suppressions, frame->library) ||
           suppressions_match(suppressions, demangle_full(frame->symbol));
}

static uint8_t *row_statuses(const struct finding *finding, const struct view *view,
                             const char **set_aside) {
    bool *suppressed = NEW(bool, view->frames.count);
    for (size_t i = 0; finding->suppressions->patterns.count > 0 && i < view->frames.count; i++) {
        suppressed[i] = is_suppressed(finding->suppressions, &view->frames.items[i]);
    }
    uint8_t *statuses = NEW(uint8_t, view->rows.count);
    for (size_t i = 0; i < view->rows.count; i++) {
        const struct row *row = &view->rows.items[i];
        for (uint32_t depth = 0; depth < row->depth; depth++) {
            statuses[i] = suppressed[row->frames[depth]] ? SUPPRESSED : statuses[i];
        }
        if (set_aside && set_aside[i] && statuses[i] == COUNTED) {
            statuses[i] = KEPT_BY_RUNTIME;
        }
    }
    free(suppressed);
    return statuses;
}

/* The middle of the step that the label was rounded down to. */
static double birth_seconds(int64_t born, double end) {
    double step = (double)birth_step((uint64_t)born);
    return fmin(end, ((double)born / 1e3 + fmin(((double)born + step) / 1e3, end)) / 2);
}

struct latest_dump {
    const struct series *series;
    const struct view *view;
    struct measure live, objects, allocated, born;
    double seconds;
    double late_start; /* of the trend's last step, in seconds; INFINITY without a trend */
    bool exited;
};

static void add_latest_row(struct finding *finding, const struct latest_dump *dump,
                           const struct row *row, const struct blame *blame, uint32_t site) {
    struct leak *leak = &finding->leaks.sites.items[site];
    struct site_history *history = &leak->history;
    struct estimate live = estimate_of_row(row, dump->live);
    estimate_add(&history->live, &live);
    history->live_objects += (double)estimate_of_row(row, dump->objects).value;
    history->allocated += (double)estimate_of_row(row, dump->allocated).value;
    leak->never_freed = dump->exited ? SUM(leak->never_freed, live.value) : leak->never_freed;
    sites_offer_example(&leak->example, dump->view, row, blame, live.value);

    uint64_t class = UINT64_C(1) << view_size_exponent(row);
    finding->classes.items[site].ever |= class;
    finding->classes.items[site].live |= live.value > 0 ? class : 0;

    struct estimate born = estimate_of_row(row, dump->born);
    if (row->born >= 0 && born.value > 0 && dump->seconds > 0) {
        double seconds = birth_seconds(row->born, dump->seconds);
        double when = seconds / dump->seconds;
        VECTOR_PUSH(history->cohorts, {when, born.samples, (double)born.value});
        history->born_in_late +=
            seconds > dump->late_start && when <= VERDICT_RECENT ? (double)born.value : 0;
    }
    history->seconds = fmax(history->seconds, dump->seconds);
    series_cover(&leak->span, dump->series, 0, dump->seconds);
    history->span_seconds = leak->span.to - leak->span.from;
}

static void add_dump(struct finding *finding, const struct series *series, size_t index,
                     const struct plan *plan) {
    const struct view *view = &series->dumps[index];
    bool is_latest = index == series->count - 1;
    double late_start = plan->count > 0 ? series_seconds(series, plan->dumps[1]) : INFINITY;
    struct latest_dump dump = {series,
                               view,
                               estimate_measure(view, sample_type_name(SAMPLE_INUSE_SPACE)),
                               estimate_measure(view, sample_type_name(SAMPLE_INUSE_OBJECTS)),
                               estimate_measure(view, sample_type_name(SAMPLE_ALLOC_SPACE)),
                               estimate_measure(view, sample_type_name(SAMPLE_BORN_SPACE)),
                               series_seconds(series, series->count - 1),
                               late_start,
                               profile_was_dumped_for(series_latest(series)->profile, DUMP_EXIT)};
    struct blame *blames = blame_rows(view, finding->sites.wrappers);
    uint32_t *row_sites = sites_of_blames(&finding->sites, view, blames);
    const char **set_aside = dump.exited ? set_aside_rows(view) : NULL;
    uint8_t *statuses = row_statuses(finding, view, set_aside);
    struct leaks *leaks = &finding->leaks;
    VECTOR_EXTEND(leaks->sites, finding->sites.grouping.groups.count);
    VECTOR_EXTEND(finding->classes, leaks->sites.count);
    leaks->after_exit |= dump.exited;

    for (size_t i = 0; i < view->rows.count; i++) {
        const struct row *row = &view->rows.items[i];
        struct estimate live = estimate_of_row(row, dump.live);
        if (statuses[i] != COUNTED) {
            int64_t *left_out =
                statuses[i] == SUPPRESSED ? &leaks->suppressed_bytes : &leaks->runtime_bytes;
            *left_out = SUM(*left_out, is_latest ? live.value : 0);
            if (set_aside && is_latest && statuses[i] == KEPT_BY_RUNTIME) {
                set_aside_add(&leaks->set_aside, set_aside[i], live.value);
            }
            continue;
        }
        struct site_history *history = &leaks->sites.items[row_sites[i]].history;
        for (size_t point = 0; plan->count > 0 && point < COUNT_OF(plan->dumps); point++) {
            if (plan->dumps[point] == index) {
                estimate_add(&history->points[point].live, &live);
                history->points[point].allocated +=
                    (double)estimate_of_row(row, dump.allocated).value;
                history->point_count =
                    plan->count > history->point_count ? plan->count : history->point_count;
                history->late_seconds = fmax(history->late_seconds, dump.seconds - late_start);
            }
        }
        if (is_latest) {
            add_latest_row(finding, &dump, row, &blames[i], row_sites[i]);
        }
    }
    free(statuses);
    free(row_sites);
    free(set_aside);
    free(blames);
}

static int oldest_first(const void *one, const void *other) {
    return COMPARE(((const struct cohort *)one)->when, ((const struct cohort *)other)->when);
}

static int largest_first(const void *one, const void *other) {
    const struct leak *first = one;
    const struct leak *second = other;
    int order = COMPARE(second->history.live.value, first->history.live.value);
    return order ? order : grouping_compare(&first->where, &second->where);
}

static void judge_all(struct finding *finding) {
    struct leaks *leaks = &finding->leaks;
    size_t kept = 0;
    for (size_t i = 0; i < leaks->sites.count; i++) {
        struct leak leak = leaks->sites.items[i];
        if (leak.history.live.value <= 0) {
            free(leak.history.cohorts.items);
            continue;
        }
        struct classes classes = finding->classes.items[i];
        leak.history.holds_enlarged_buffer =
            __builtin_popcountll(classes.ever) >= CLASSES_OF_A_BUFFER &&
            classes.live > classes.ever / 2 && leak.history.live_objects <= 4;
        leak.where = finding->sites.grouping.groups.items[i];
        VECTOR_SORT(leak.history.cohorts, oldest_first);
        leak.judgement = verdict_judge(&leak.history);
        leaks->growing += leak.judgement.verdict == VERDICT_GROWING;
        leaks->sites.items[kept++] = leak;
    }
    leaks->sites.count = kept;
    VECTOR_SORT(leaks->sites, largest_first);
}

struct leaks leaks_find(const series_vector *processes, const struct pattern *wrappers,
                        const struct suppressions *suppressions) {
    struct finding finding = {.sites = {.grouping.grain = GRAIN_LINE, .wrappers = wrappers},
                              .suppressions = suppressions};
    FOR_EACH (process, *processes) {
        struct plan plan = plan_trend(process);
        for (size_t i = 0; i < COUNT_OF(plan.dumps); i++) {
            if (i == 0 || plan.dumps[i] != plan.dumps[i - 1]) {
                add_dump(&finding, process, plan.dumps[i], &plan);
            }
        }
    }
    judge_all(&finding);
    grouping_free(&finding.sites.grouping);
    free(finding.classes.items);
    return finding.leaks;
}

void leaks_free(struct leaks *leaks) {
    FOR_EACH (leak, leaks->sites) {
        free(leak->history.cohorts.items);
    }
    free(leaks->sites.items);
    free(leaks->set_aside.items);
}
