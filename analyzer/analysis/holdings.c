#include "analysis/holdings.h"

#include "symbols/demangle.h"

static bool is_suppressed(const struct suppressions *suppressions, const struct frame *frame) {
    return suppressions_match(suppressions, frame->function) ||
           suppressions_match(suppressions, frame->file) ||
           suppressions_match(suppressions, frame->library) ||
           suppressions_match(suppressions, demangle_full(frame->symbol));
}

/* The caller frees the array. */
static bool *suppressed_rows(const struct view *view, const struct suppressions *suppressions) {
    bool *frames = NEW(bool, view->frames.count);
    bool *rows = NEW(bool, view->rows.count);
    if (suppressions->patterns.count > 0) {
        for (size_t i = 0; i < view->frames.count; i++) {
            frames[i] = is_suppressed(suppressions, &view->frames.items[i]);
        }
        for (size_t i = 0; i < view->rows.count; i++) {
            const struct row *row = &view->rows.items[i];
            for (uint32_t depth = 0; depth < row->depth; depth++) {
                rows[i] |= frames[row->frames[depth]];
            }
        }
    }
    free(frames);
    return rows;
}

static struct held_dump *open_dump(struct holdings *holdings, const struct timeline *timeline,
                                   uint32_t index) {
    const struct view *view = &timeline->series->dumps[index];
    struct held_dump *dump = NEW(struct held_dump, 1);
    *dump = (struct held_dump){
        .timeline = timeline,
        .view = view,
        .index = index,
        .is_latest = view == series_latest(timeline->series),
        .live = estimate_measure(view, sample_type_name(SAMPLE_INUSE_SPACE)),
        .objects = estimate_measure(view, sample_type_name(SAMPLE_INUSE_OBJECTS)),
        .allocated = estimate_measure(view, sample_type_name(SAMPLE_ALLOC_SPACE)),
        .born = estimate_measure(view, sample_type_name(SAMPLE_BORN_SPACE)),
        .is_users = blame_candidates(view, holdings->sites.wrappers)};
    VECTOR_PUSH(holdings->dumps, dump);
    return dump;
}

/* Of an earlier dump only the live bytes matter, and what a trend needs. */
static bool matters(const struct held_dump *dump, const struct row *row) {
    const struct timeline *timeline = dump->timeline;
    bool is_of_trend =
        dump->index == timeline->trend_dumps[0] || dump->index == timeline->trend_dumps[1];
    return dump->is_latest || estimate_of_row(row, dump->live).value != 0 ||
           (is_of_trend && row->born < 0);
}

static void add_dump(struct holdings *holdings, const struct held_dump *dump,
                     const struct suppressions *suppressions) {
    const struct view *view = dump->view;
    struct blame *blames = blame_rows(view, holdings->sites.wrappers);
    uint32_t *sites = sites_of_blames(&holdings->sites, view, blames);
    bool *suppressed = suppressed_rows(view, suppressions);
    const char **set_aside = dump->timeline->exited ? set_aside_rows(view) : NULL;
    for (size_t i = 0; i < view->rows.count; i++) {
        const struct row *row = &view->rows.items[i];
        int64_t live = dump->is_latest ? estimate_of_row(row, dump->live).value : 0;
        if (suppressed[i]) {
            holdings->suppressed_bytes = SUM(holdings->suppressed_bytes, live);
        } else if (set_aside && set_aside[i]) {
            holdings->runtime_bytes = SUM(holdings->runtime_bytes, live);
            if (dump->is_latest) {
                set_aside_add(&holdings->set_aside, set_aside[i], live);
            }
        } else if (matters(dump, row)) {
            VECTOR_PUSH(holdings->all, {dump, row, blames[i].library, blames[i].depth, sites[i]});
        }
    }
    free(blames);
    free(sites);
    free(suppressed);
    free(set_aside);
}

struct holdings holdings_collect(const series_vector *processes, const struct pattern *wrappers,
                                 const struct suppressions *suppressions) {
    struct holdings holdings = {.timelines = NEW(struct timeline, processes->count),
                                .process_count = processes->count,
                                .sites = {.grouping.grain = GRAIN_LINE, .wrappers = wrappers}};
    for (size_t i = 0; i < processes->count; i++) {
        struct timeline *timeline = &holdings.timelines[i];
        *timeline = timeline_of_series(&processes->items[i]);
        FOR_EACH (instant, timeline->instants) {
            if (instant->moment == TIMELINE_NO_MOMENT) {
                add_dump(&holdings, open_dump(&holdings, timeline, instant->dump), suppressions);
            }
        }
    }
    return holdings;
}

void holdings_free(struct holdings *holdings) {
    FOR_EACH (dump, holdings->dumps) {
        free((*dump)->is_users);
        free(*dump);
    }
    for (size_t i = 0; i < holdings->process_count; i++) {
        free(holdings->timelines[i].instants.items);
    }
    free(holdings->all.items);
    free(holdings->dumps.items);
    free(holdings->timelines);
    free(holdings->set_aside.items);
    grouping_free(&holdings->sites.grouping);
}

double holding_live_at(const struct holding *holding, double share) {
    if (share >= 1) {
        return (double)holding_value(holding, holding->dump->live).value;
    }
    const struct profile *profile = holding->dump->view->profile;
    double milliseconds = 1e3 * share * series_length(holding->dump->timeline->series) + 0.01;
    double bytes = 0;
    for (uint32_t i = 0; i < holding->row->note_count; i++) {
        const struct note *note = &holding->row->notes[i];
        bool is_change = note->kind == NOTE_STILL_LIVE || note->kind == NOTE_SINCE_FREED;
        if (is_change && note->index < profile->moments.count &&
            (double)profile->moments.items[note->index] <= milliseconds) {
            bytes += (double)note->value;
        }
    }
    return bytes;
}

struct estimate holdings_live(const holding_set *set) {
    struct estimate sum = {0};
    FOR_EACH (holding, *set) {
        if ((*holding)->dump->is_latest) {
            struct estimate part = holding_value(*holding, (*holding)->dump->live);
            estimate_add(&sum, &part);
        }
    }
    return sum;
}

void holdings_move(holding_set *set, holding_set *more) {
    FOR_EACH (holding, *more) {
        VECTOR_PUSH(*set, *holding);
    }
    free(more->items);
    *more = (holding_set){0};
}

static int by_address(const void *one, const void *other) {
    return COMPARE(*(const struct holding *const *)one, *(const struct holding *const *)other);
}

void holdings_sort(holding_set *set) {
    VECTOR_SORT(*set, by_address);
}
