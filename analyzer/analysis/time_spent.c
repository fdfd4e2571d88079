#include "analysis/time_spent.h"

#include "analysis/origin.h"
#include "base/text.h"
#include "model/time_schema.h"

#include <string.h>

#define ALLOCATOR_FUNCTIONS                                                                        \
    "^(__libc_|__GI___libc_|_int_|je_|tc_|mi_)?(malloc|calloc|realloc|reallocarray|c?free|"        \
    "free_sized|(posix_)?memalign|aligned_alloc|p?valloc|(m|r|s?d)allocx|malloc_trim)$"            \
    "|^operator (new|delete)"
#define ALLOCATOR_LIBRARIES "/lib(je|tc|mi)malloc[^/]*$"

struct site_table {
    struct grouping functions;
    struct keyed numbers;
    time_site_vector *sites;
};

/* A heap's blame may fall on a whole library, whose inside matters little there. A wait in it is
 * told better by its innermost name. */
static struct frame site_of(const struct view *view, const struct row *row, struct blame blame) {
    bool is_library =
        *blame.library && strcmp(blame.where.function, text_base_name(blame.library)) == 0;
    for (uint32_t i = 0; is_library && i < row->depth; i++) {
        const struct frame *frame = &view->frames.items[row->frames[i]];
        if (frame->library == blame.library && !origin_lacks_name(frame)) {
            return *frame;
        }
    }
    bool is_kernel = row->depth > 1 && strcmp(blame.where.function, KERNEL_FRAME) == 0;
    return is_kernel ? view->frames.items[row->frames[1]] : blame.where;
}

static void add_rows(struct site_table *table, const struct view *view,
                     const struct dataset *dataset, bool by_state) {
    struct blame *blames = blame_users_code(view, &dataset->wrappers);
    struct measure measure = estimate_measure(view, dataset->type.type);
    for (size_t i = 0; i < view->rows.count; i++) {
        const struct row *row = &view->rows.items[i];
        const char *state = by_state ? row->state : NULL;
        struct frame where = site_of(view, row, blames[i]);
        if (state && !view_is_waiting(row)) {
            /* It runs on many lines, where a call is made on one. */
            where.file = EMPTY_STRING;
            where.line = 0;
        }
        uint32_t function = grouping_add(&table->functions, &where);
        const uintptr_t key[] = {function, (uintptr_t)state};
        uint32_t number = keyed_add(&table->numbers, key, sizeof key);
        if (number == table->sites->count) {
            VECTOR_PUSH(*table->sites, {table->functions.groups.items[function], state});
        }
        struct estimate part = estimate_of_row(row, measure);
        estimate_add(&table->sites->items[number].spent, &part);
    }
    free(blames);
}

static int largest_first(const void *one, const void *other) {
    const struct time_site *first = one;
    const struct time_site *second = other;
    int order = COMPARE(second->spent.value, first->spent.value);
    return order ? order : grouping_compare(&first->where, &second->where);
}

static void finish(struct site_table *table) {
    VECTOR_SORT(*table->sites, largest_first);
    grouping_free(&table->functions);
    keyed_free(&table->numbers);
}

static bool is_allocator(const struct view *view, const struct frame *frame) {
    static struct pattern functions;
    static struct pattern libraries;
    return pattern_recall(view->memo, &functions, ALLOCATOR_FUNCTIONS, frame->function) ||
           pattern_recall(view->memo, &libraries, ALLOCATOR_LIBRARIES, frame->library);
}

/* Returns the view with only the rows that are inside the allocator, from its caller outwards. Free
 * only its rows. */
static struct view calls_of_allocator(const struct view *view) {
    struct view calls = *view;
    calls.rows = (__typeof__(calls.rows)){0};
    bool *is_inside = NEW(bool, view->frames.count);
    for (size_t i = 0; i < view->frames.count; i++) {
        is_inside[i] = is_allocator(view, &view->frames.items[i]);
    }
    FOR_EACH (row, view->rows) {
        uint32_t caller = row->depth;
        while (caller > 0 && !is_inside[row->frames[caller - 1]]) {
            caller--;
        }
        /* An allocator's own thread sleeps inside it nearly all the time. */
        if (caller > 0 && !(row->state && strcmp(row->state, STATE_NAME_SLEEP) == 0)) {
            struct row call = *row;
            caller -= caller == row->depth;
            call.frames += caller;
            call.depth -= caller;
            VECTOR_PUSH(calls.rows, call);
        }
    }
    free(is_inside);
    return calls;
}

static void add_fact(int64_t *sum, const struct profile *profile, const char *key) {
    int64_t value = profile_number_fact(profile, key);
    *sum = *sum < 0 || value < 0 || value > INT64_MAX - *sum ? -1 : *sum + value;
}

static void add_facts(struct time_facts *facts, const struct profile *profile) {
    add_fact(&facts->user, profile, FACT_USER_TIME);
    add_fact(&facts->kernel, profile, FACT_KERNEL_TIME);
    add_fact(&facts->voluntary, profile, FACT_VOLUNTARY);
    add_fact(&facts->involuntary, profile, FACT_INVOLUNTARY);
    add_fact(&facts->processes, profile, FACT_PROCESSES);
    add_fact(&facts->threads, profile, FACT_THREADS);
    add_fact(&facts->stacks, profile, FACT_STACKS);
    add_fact(&facts->truncated, profile, FACT_TRUNCATED);
    add_fact(&facts->incomplete, profile, FACT_INCOMPLETE);
    add_fact(&facts->dropped, profile, FACT_DROPPED);
    int64_t most_hz = profile_number_fact(profile, FACT_MOST_HZ);
    facts->most_hz = most_hz > facts->most_hz ? most_hz : facts->most_hz;
    facts->has_all_switches &= profile_number_fact(profile, FACT_SWITCHES_WHOLE) == 1;
    facts->is_kernel_sampled &= profile_number_fact(profile, FACT_KERNEL_SAMPLED) != 0;
}

struct time_spent time_spent_compute(const struct dataset *dataset) {
    struct time_spent spent = {.facts = {.has_all_switches = true, .is_kernel_sampled = true},
                               .functions = top_begin(dataset->type, GRAIN_FUNCTION),
                               .states = top_begin(dataset->type, GRAIN_STATE)};
    struct site_table sites = {{GRAIN_LINE}, .sites = &spent.sites};
    struct site_table allocators = {{GRAIN_LINE}, .sites = &spent.allocators};
    FOR_EACH (process, dataset->processes) {
        const struct view *view = series_latest(process);
        spent.seconds += (double)view->profile->header.duration / 1e9;
        add_facts(&spent.facts, view->profile);
        top_add(&spent.functions, process);
        if (view->rows.count > 0 && view->rows.items[0].state) {
            top_add(&spent.states, process);
            add_rows(&sites, view, dataset, true);
        }
        struct view calls = calls_of_allocator(view);
        estimate_add_view(&spent.allocating, &calls, dataset->type.type);
        add_rows(&allocators, &calls, dataset, false);
        free(calls.rows.items);
    }
    top_finish(&spent.functions, false);
    top_finish(&spent.states, false);
    finish(&sites);
    finish(&allocators);
    return spent;
}

void time_spent_free(struct time_spent *spent) {
    free(spent->functions.entries.items);
    free(spent->states.entries.items);
    free(spent->sites.items);
    free(spent->allocators.items);
}
