#include "analysis/gathering.h"

#include "analysis/birth_record.h"
#include "analysis/curve.h"
#include "analysis/suppressor.h"

#include <string.h>

/* Nothing is pooled until this many rows and instants are kept, which take a few MiB. */
#define MOST_KEPT_FREELY 16384
/* A pool takes more memory than the rows of a few processes do. */
#define PROCESSES_KEPT_APART 4

/* A distinct stack, with its blame. */
struct known_stack {
    const struct timeline *longest; /* of the processes that have it */
    size_t founder_count;           /* of its site, before that one */
    size_t process_count, last_process;
    bool is_pooled;      /* from now on */
    struct holding pool; /* zeroed until then */
};

/* The longest processes that were each the first to have some stack of one site. */
struct founders {
    const struct timeline *timelines[POOL_MOST_CURVES - 1];
    size_t count;
};

/* A row of the process in hand that is to be added to its stack's pool. */
struct passing_row {
    struct holding holding;
    uint32_t stack, position;
};

struct gathering {
    struct holdings holdings;
    struct suppressor suppressor;
    struct keyed stack_numbers;
    VECTOR(struct known_stack) stacks;
    VECTOR(struct founders) founders; /* by site */
    size_t process_count, instants_kept;
    const struct calendar *calendar; /* or NULL */
    bool leaves_out_heap;
    bool may_pool; /* the process in hand */
    VECTOR(struct passing_row) passing;
    struct arena passing_rows;
};

static struct held_dump *hold_dump(struct holdings *holdings, struct held_dump dump) {
    struct held_dump *held = NEW(struct held_dump, 1);
    *held = dump;
    VECTOR_PUSH(holdings->dumps, held);
    return held;
}

static bool has_own_marks(const struct holdings *holdings, const struct held_dump *dump) {
    return dump->view != &holdings->stacks->view;
}

/* Of an earlier dump only the live bytes matter, and what a trend needs. */
static bool matters(const struct held_dump *dump, const struct row *row) {
    const struct timeline *timeline = dump->timeline;
    bool is_of_trend =
        dump->index == timeline->trend_dumps[0] || dump->index == timeline->trend_dumps[1];
    return dump->is_latest || holdings_live_in(dump, row).value != 0 ||
           (is_of_trend && row->born < 0);
}

static void *copy_into(struct arena *arena, const void *bytes, size_t size) {
    return size > 0 ? memcpy(memory_from_arena(arena, size), bytes, size) : NULL;
}

static struct known_stack new_stack(struct gathering *gathering, const struct holding *holding) {
    const struct timeline *timeline = holding->dump->timeline;
    VECTOR_EXTEND(gathering->founders, holding->site + 1);
    struct founders *founders = &gathering->founders.items[holding->site];
    bool is_listed = founders->count > 0 && founders->timelines[founders->count - 1] == timeline;
    struct known_stack known = {timeline, founders->count - is_listed};
    if (!is_listed && founders->count < COUNT_OF(founders->timelines)) {
        founders->timelines[founders->count++] = timeline;
    }
    return known;
}

/* Returns the number of the holding's stack, and decides whether this process's rows of it are
 * pooled. */
static uint32_t meet_stack(struct gathering *gathering, const struct holding *holding,
                           struct stack stack) {
    const uintptr_t key[] = {(uintptr_t)stack.frames, (uintptr_t)holding->library, holding->depth,
                             holding->site, holding->row->kind};
    uint32_t number = keyed_add(&gathering->stack_numbers, key, sizeof key);
    if (number == gathering->stacks.count) {
        VECTOR_PUSH(gathering->stacks, new_stack(gathering, holding));
    }
    struct known_stack *known = &gathering->stacks.items[number];
    if (known->last_process != gathering->process_count) {
        known->last_process = gathering->process_count;
        known->is_pooled = ++known->process_count > PROCESSES_KEPT_APART && gathering->may_pool;
    }
    return number;
}

/* Of an earlier dump's notes, it matters only which kinds there are. */
static void copy_notes(struct arena *arena, struct row *row, bool is_latest) {
    const struct note *notes = row->notes;
    struct note one_of_each[1 << NOTE_KIND_BITS];
    if (!is_latest) {
        uint32_t count = 0;
        uint32_t kinds = 0;
        for (uint32_t i = 0; i < row->note_count; i++) {
            if (!(kinds & 1U << notes[i].kind)) {
                kinds |= 1U << notes[i].kind;
                one_of_each[count++] = notes[i];
            }
        }
        notes = one_of_each;
        row->note_count = count;
    }
    row->notes = copy_into(arena, notes, row->note_count * sizeof *notes);
}

/* Takes a holding that points into a view which is about to go. */
static void add_copy(struct gathering *gathering, struct holding holding, const struct view *view,
                     const bool *is_users) {
    struct holdings *holdings = &gathering->holdings;
    struct stack stack = stack_store_keep(holdings->stacks, view, holding.row, is_users);
    uint32_t number = meet_stack(gathering, &holding, stack);
    bool is_pooled = gathering->stacks.items[number].is_pooled;
    struct arena *arena = is_pooled ? &gathering->passing_rows : &holdings->rows;
    struct row *row = copy_into(arena, holding.row, sizeof *row);
    row->frames = stack.frames;
    row->values = copy_into(arena, row->values, view->profile->types.count * sizeof *row->values);
    copy_notes(arena, row, holding.dump->is_latest);
    holding.row = row;
    holding.reach = holding.reach ? copy_into(arena, holding.reach, sizeof *holding.reach) : NULL;
    if (is_pooled) {
        VECTOR_PUSH(gathering->passing, {holding, number, (uint32_t)gathering->passing.count});
    } else {
        VECTOR_PUSH(holdings->all, holding);
    }
}

static void add_rows(struct gathering *gathering, const struct held_dump *dump,
                     const struct view *view, const bool *is_users) {
    struct holdings *holdings = &gathering->holdings;
    struct blame *blames = blame_rows(view, holdings->sites.wrappers);
    uint32_t *sites = sites_of_blames(&holdings->sites, view, blames);
    bool *suppressed = suppressor_rows(&gathering->suppressor, view);
    const char **set_aside = dump->timeline->exited ? set_aside_rows(view) : NULL;
    struct reach *reaches =
        dump->is_latest ? reach_of_rows(view, blames, suppressed, &holdings->scan) : NULL;
    for (size_t i = 0; i < view->rows.count; i++) {
        const struct row *row = &view->rows.items[i];
        bool is_heap = row->kind == SITE_HEAP;
        if (site_kind_is_uncounted(row->kind) || (is_heap && gathering->leaves_out_heap)) {
            continue;
        }
        struct holding holding = {dump, row, NULL, blames[i].library, blames[i].depth, sites[i]};
        if (is_heap && reaches && !suppressed[i] && row->born < 0) {
            holding.reach = view_stays(view)
                                ? copy_into(&holdings->rows, &reaches[i], sizeof *reaches)
                                : &reaches[i];
        }
        int64_t live = dump->is_latest ? holdings_live_in(dump, row).value : 0;
        if (suppressed[i]) {
            int64_t *sum =
                is_heap ? &holdings->suppressed_bytes : &holdings->suppressed_mapped_bytes;
            *sum = SUM(*sum, live);
        } else if (is_heap && set_aside && set_aside[i] &&
                   !(reaches && reaches[i].objects.value > 0)) {
            holdings->runtime_bytes = SUM(holdings->runtime_bytes, live);
            if (dump->is_latest) {
                set_aside_add(&holdings->set_aside, set_aside[i], live);
            }
        } else if (matters(dump, row) && view_stays(view)) {
            VECTOR_PUSH(holdings->all, holding);
        } else if (matters(dump, row)) {
            add_copy(gathering, holding, view, is_users);
        }
    }
    free(reaches);
    free(blames);
    free(sites);
    free(suppressed);
    free(set_aside);
}

static void add_dump(struct gathering *gathering, const struct timeline *timeline, uint32_t index) {
    struct holdings *holdings = &gathering->holdings;
    const struct view *view = series_view(&timeline->series, index);
    bool *is_users = blame_candidates(view, holdings->sites.wrappers);
    const struct held_dump *dump = hold_dump(
        holdings, (struct held_dump){
                      .timeline = timeline,
                      .view = view_stays(view) ? view : &holdings->stacks->view,
                      .index = index,
                      .is_latest = index + 1 == timeline->series.count,
                      .live = estimate_measure(view, sample_type_name(SAMPLE_INUSE_SPACE)),
                      .objects = estimate_measure(view, sample_type_name(SAMPLE_INUSE_OBJECTS)),
                      .allocated = estimate_measure(view, sample_type_name(SAMPLE_ALLOC_SPACE)),
                      .born = estimate_measure(view, sample_type_name(SAMPLE_BORN_SPACE)),
                      .mapped = estimate_measure(view, SAMPLE_MAPPED_SPACE),
                      .is_users = view_stays(view) ? is_users : NULL});
    add_rows(gathering, dump, view, is_users);
    if (!view_stays(view)) {
        free(is_users);
    }
}

static void open_pool(struct gathering *gathering, struct known_stack *known,
                      const struct holding *model) {
    struct holdings *holdings = &gathering->holdings;
    struct row *row = memory_from_arena(&holdings->rows, sizeof *row);
    *row = (struct row){.frames = model->row->frames,
                        .depth = model->row->depth,
                        .born = -1,
                        .kind = model->row->kind,
                        .has_named_threads = model->row->has_named_threads,
                        .thread = model->row->thread};
    struct pool *pool = memory_from_arena(&holdings->rows, sizeof *pool);
    pool->births = memory_from_arena(&holdings->rows, sizeof *pool->births);
    pool->curve_count = 1 + known->founder_count;
    pool->curves = memory_from_arena(&holdings->rows, pool->curve_count * sizeof *pool->curves);
    for (size_t i = 0; i < pool->curve_count; i++) {
        pool->timelines[i] =
            i == 0 ? known->longest : gathering->founders.items[model->site].timelines[i - 1];
        pool->curves[i] = curve_of_nothing(pool->timelines[i]);
    }
    if (gathering->calendar) {
        pool->by_calendar = memory_from_arena(&holdings->rows, gathering->calendar->seconds.count *
                                                                   sizeof *pool->by_calendar);
    }
    known->pool =
        (struct holding){NULL, row, pool, model->library, model->depth, model->site, &pool->reach};
}

/* A pool has a thread only while all its rows agree. */
static void pool_threads(struct row *pooled, const holding_set *set) {
    FOR_EACH (holding, *set) {
        struct thread_name thread = (*holding)->row->thread;
        pooled->thread.name = thread.name == pooled->thread.name ? thread.name : NULL;
        pooled->thread.pool = thread.pool == pooled->thread.pool ? thread.pool : NULL;
    }
}

static int by_stack(const void *one, const void *other) {
    const struct passing_row *first = one;
    const struct passing_row *second = other;
    int order = COMPARE(first->stack, second->stack);
    return order ? order : COMPARE(first->position, second->position);
}

static void pool_passing_rows(struct gathering *gathering) {
    VECTOR_SORT(gathering->passing, by_stack);
    const struct passing_row *end = gathering->passing.items + gathering->passing.count;
    holding_set set = {0};
    FOR_EACH (passing, gathering->passing) {
        VECTOR_PUSH(set, &passing->holding);
        if (passing + 1 < end && passing[1].stack == passing->stack) {
            continue;
        }
        struct known_stack *known = &gathering->stacks.items[passing->stack];
        if (!known->pool.pool) {
            open_pool(gathering, known, &passing->holding);
        }
        pool_threads((struct row *)known->pool.row, &set);
        holdings_add_up(&set, &known->pool.pool->sums);
        holdings_add_reach(&set, &known->pool.pool->reach);
        curve_add_to_pool(known->pool.pool, &set);
        birth_record_add_to_pool(known->pool.pool->births, &set);
        if (gathering->calendar) {
            calendar_add_holdings(gathering->calendar, &set, known->pool.pool->by_calendar);
        }
        set.count = 0;
    }
    free(set.items);
    gathering->passing.count = 0;
    arena_release(&gathering->passing_rows);
}

static void drop_dumps(struct holdings *holdings, size_t first) {
    while (holdings->dumps.count > first) {
        struct held_dump *dump = holdings->dumps.items[--holdings->dumps.count];
        free(has_own_marks(holdings, dump) ? dump->is_users : NULL);
        free(dump);
    }
}

struct gathering *gathering_begin(const struct pattern *wrappers,
                                  const struct suppressions *suppressions) {
    struct gathering *gathering = NEW(struct gathering, 1);
    gathering->holdings.sites = (struct sites){.grouping.grain = GRAIN_LINE, .wrappers = wrappers};
    gathering->holdings.stacks = NEW(struct stack_store, 1);
    gathering->suppressor.suppressions = suppressions;
    return gathering;
}

void gathering_leave_out_heap(struct gathering *gathering) {
    gathering->leaves_out_heap = true;
}

void gathering_keep_calendar(struct gathering *gathering, const struct calendar *calendar) {
    gathering->calendar = calendar;
}

void gathering_add(struct gathering *gathering, const struct series *process) {
    struct holdings *holdings = &gathering->holdings;
    size_t rows_before = holdings->all.count;
    size_t dumps_before = holdings->dumps.count;
    gathering->process_count++;
    gathering->may_pool = rows_before + gathering->instants_kept > MOST_KEPT_FREELY;
    struct timeline *timeline = timeline_of_series(process);
    FOR_EACH (instant, timeline->instants) {
        if (instant->moment == TIMELINE_NO_MOMENT) {
            add_dump(gathering, timeline, instant->dump);
        }
    }
    if (gathering->passing.count > 0) {
        pool_passing_rows(gathering);
    }
    if (holdings->all.count > rows_before) {
        VECTOR_PUSH(holdings->timelines, timeline);
        gathering->instants_kept += timeline->instants.count;
    } else {
        drop_dumps(holdings, dumps_before);
        timeline_free(timeline);
    }
}

void gathering_finish(struct gathering *gathering, struct holdings *result) {
    struct holdings holdings = gathering->holdings;
    const struct held_dump *of_pools =
        hold_dump(&holdings, (struct held_dump){.view = &holdings.stacks->view, .is_latest = true});
    FOR_EACH (known, gathering->stacks) {
        if (known->pool.pool) {
            known->pool.dump = of_pools;
            VECTOR_PUSH(holdings.all, known->pool);
        }
    }
    FOR_EACH (dump, holdings.dumps) {
        if (!has_own_marks(&holdings, *dump)) {
            (*dump)->is_users = holdings.stacks->marks.items;
        }
    }
    suppressor_free(&gathering->suppressor);
    keyed_free(&gathering->stack_numbers);
    free(gathering->stacks.items);
    free(gathering->founders.items);
    free(gathering->passing.items);
    free(gathering);
    *result = holdings;
}

void gathering_free_holdings(struct holdings *holdings) {
    FOR_EACH (holding, holdings->all) {
        if (holding->pool) {
            for (size_t i = 0; i < holding->pool->curve_count; i++) {
                free(holding->pool->curves[i].points.items);
            }
            free(holding->pool->births->cohorts.items);
        }
    }
    drop_dumps(holdings, 0);
    FOR_EACH (timeline, holdings->timelines) {
        timeline_free(*timeline);
    }
    free(holdings->all.items);
    free(holdings->dumps.items);
    free(holdings->timelines.items);
    free(holdings->set_aside.items);
    grouping_free(&holdings->sites.grouping);
    stack_store_free(holdings->stacks);
    free(holdings->stacks);
    arena_release(&holdings->rows);
}
