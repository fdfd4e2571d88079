#include "analysis/leaks.h"

#include "analysis/births.h"
#include "analysis/call_paths.h"
#include "analysis/gathering.h"
#include "analysis/growth.h"
#include "analysis/mapped_verdict.h"
#include "analysis/thread_vote.h"
#include "analysis/verdict.h"
#include "base/text.h"
#include "support/format.h"
#include "symbols/demangle.h"

#include <math.h>

/* A caller that is further from the site than this says too little about the blocks to name them.
 */
#define FURTHEST_NAMING_CALLER 3
/* One site's rise mirrors another's fall if, in each third, they differ by less than this share
 * and their noise. */
#define MIRRORED 0.2

double leaks_size(const struct leak *leak) {
    return leak->judgement.until_shutdown ? leak->judgement.held_bytes : (double)leak->live.value;
}

static double held_at(const struct holding *holding, double share) {
    if (!holding->pool) {
        return holding_live_at(holding, share);
    }
    const struct curve *curve = &holding->pool->curves[0];
    return curve_at(curve, share * curve_last(curve)->seconds).live.bytes;
}

static double samples_in(const struct holding *holding, double bytes) {
    const struct row *row = holding->row;
    return holding->pool         ? holding->pool->sums.live.samples
           : row->block_size > 0 ? bytes / row->block_size * row->probability
                                 : 0;
}

/* Returns the row that has grown the most or, without growth, that holds the most. A table's stack
 * or thread would be the wrong one to show for a leak beside it. */
static const struct holding *heaviest(const holding_set *set, const struct judgement *judgement,
                                      struct thread_vote *threads) {
    double life = fmax(0, curve_longest_life(set, &(size_t){0}));
    double from = judgement_growth_start(judgement) / life;
    const struct holding *found = set->items[0];
    double most = -INFINITY;
    FOR_EACH (holding, *set) {
        double value = judgement->ended > 0
                           ? held_at(*holding, judgement->ended / life) - held_at(*holding, from)
                           : held_at(*holding, 1);
        if (!(*holding)->dump->is_latest) {
            continue;
        }
        thread_vote_add(threads, (*holding)->row, value, samples_in(*holding, value));
        if (value > most) {
            found = *holding;
            most = value;
        }
    }
    return found;
}

static void add_evidence(struct leak *leak, const char *more) {
    leak->judgement.evidence = temp_format("%s; %s", leak->judgement.evidence, more);
}

static void name_path(struct leak *leak, const struct call_path *path,
                      const struct holding *holding) {
    const struct view *view = holding->dump->view;
    const struct frame *site = &view->frames.items[holding->row->frames[holding->depth]];
    uint32_t depth = call_paths_depth(holding, path->caller);
    if (path->caller > 0 && depth < holding->row->depth) {
        const struct frame *caller = &view->frames.items[holding->row->frames[depth]];
        if (path->caller > FURTHEST_NAMING_CALLER) {
            add_evidence(leak, temp_format("these are its calls from %s", caller->function));
            return;
        }
        add_evidence(leak,
                     temp_format("other callers of %s behave differently", leak->where.function));
        leak->where = (struct frame){caller->function, caller->file, EMPTY_STRING, caller->line,
                                     EMPTY_STRING};
        leak->example.depth = depth;
        leak->example.library = EMPTY_STRING;
    } else if (path->is_one_instance) {
        leak->where.function =
            string_pool_add(view->strings, temp_printable(demangle_full(site->symbol)));
    } else if (path->is_divided) {
        add_evidence(leak, "its other calls are listed apart");
    }
}

/* A stack that has lost blocks directly shows where the fault is. */
static bool has_lost_more(const struct reach *one, const struct reach *other) {
    return reach_is_lost_directly(one) != reach_is_lost_directly(other)
               ? reach_is_lost_directly(one)
               : one->bytes.value > other->bytes.value;
}

static void add_reach(struct leak *leak) {
    holdings_add_reach(&leak->holdings, &leak->reach);
    const struct reach *most = &(struct reach){0};
    leak->lost_example = leak->example;
    FOR_EACH (holding, leak->holdings) {
        if ((*holding)->reach && has_lost_more((*holding)->reach, most)) {
            most = (*holding)->reach;
            leak->lost_example = holdings_example(*holding);
        }
    }
}

/* Takes over the path's rows. */
static struct leak leak_of_path(const struct holdings *holdings, const struct call_path *path) {
    struct thread_vote threads = {0};
    const struct holding *holding = heaviest(&path->holdings, &path->judgement, &threads);
    struct holding_sums sums = {0};
    holdings_add_up(&path->holdings, &sums);
    struct leak leak = {.where = holdings->sites.grouping.groups.items[holding->site],
                        .example = holdings_example(holding),
                        .holdings = path->holdings,
                        .kind = holding->row->kind,
                        .live = sums.live,
                        .pieces = sums.pieces,
                        .judgement = path->judgement,
                        .never_freed = sums.never_freed,
                        .thread = thread_vote_winner(&threads)};
    name_path(&leak, path, holding);
    add_reach(&leak);
    return leak;
}

static call_path_vector judge_sites(const struct holdings *holdings) {
    size_t count = holdings->sites.grouping.groups.count * SITE_KINDS;
    holding_set *sets = NEW(holding_set, count);
    FOR_EACH (holding, holdings->all) {
        VECTOR_PUSH(sets[(size_t)holding->site * SITE_KINDS + holding->row->kind], holding);
    }
    call_path_vector paths = {0};
    for (size_t i = 0; i < count; i++) {
        struct holding_sums sums = {0};
        holdings_add_up(&sets[i], &sums);
        struct reach reach = {0};
        holdings_add_reach(&sets[i], &reach);
        /* A block of no bytes can be lost too. */
        if (!sums.ever_held && reach.objects.value <= 0) {
            free(sets[i].items);
        } else if (!sums.lacks_history) {
            call_paths_divide(sets[i], &paths);
        } else {
            VECTOR_PUSH(paths,
                        {sets[i], i % SITE_KINDS == SITE_HEAP ? births_judge(&sets[i])
                                                              : mapped_verdict_without_history()});
        }
    }
    free(sets);
    FOR_EACH (path, paths) {
        path->judgement = mapped_verdict_temper(path->judgement, &path->holdings);
    }
    return paths;
}

static bool grows_by_history(const struct judgement *judgement) {
    return judgement->verdict == VERDICT_GROWING && !judgement->is_by_births;
}

/* A function that builds one object with several calls into a library leaks it at all those lines.
 */
static bool is_same_fault(const struct leak *one, const struct leak *other) {
    return *one->example.library && one->kind == other->kind && !other->judgement.is_by_births &&
           other->judgement.verdict != VERDICT_BOUNDED &&
           one->example.library == other->example.library &&
           one->where.function == other->where.function && one->where.file == other->where.file;
}

static void merge_fault(struct leaks *leaks, struct leak *leak) {
    struct call_path path = {0};
    size_t lines = 1;
    FOR_EACH (other, leaks->sites) {
        if (other != leak && other->holdings.count > 0 && is_same_fault(leak, other)) {
            holdings_move(&leak->holdings, &other->holdings);
            lines++;
        }
    }
    if (lines > 1) {
        holdings_sort(&leak->holdings);
        path.holdings = leak->holdings;
        struct curve curve = curve_of_holdings(&path.holdings);
        path.judgement = verdict_of_curve(&curve, GROWTH_SURE);
        path.judgement = grows_by_history(&path.judgement) ? path.judgement : leak->judgement;
        free(curve.points.items);
        *leak = leak_of_path(&leaks->holdings, &path);
        add_evidence(leak, temp_format("it calls %s from %zu lines",
                                       text_base_name(leak->example.library), lines));
    }
}

/* A site whose blocks are being replaced only ever falls. */
static bool mirrors(const struct curve *rising, const struct curve *falling,
                    const struct judgement *growth) {
    double scale = curve_last(falling)->seconds / curve_last(rising)->seconds;
    double start = judgement_growth_start(growth);
    for (size_t i = curve_index_at(falling, scale * start) + 1; i + 1 < falling->points.count;
         i++) {
        if (falling->points.items[i + 1].live.bytes > falling->points.items[i].live.bytes + 1) {
            return false;
        }
    }
    double third = (growth->ended - start) / 3;
    for (int i = 0; i < 3; i++) {
        double from = start + i * third;
        struct amount own[] = {curve_at(rising, from).live, curve_at(rising, from + third).live};
        struct amount other[] = {curve_at(falling, scale * from).live,
                                 curve_at(falling, scale * (from + third)).live};
        double rise = own[1].bytes - own[0].bytes;
        double fall = other[0].bytes - other[1].bytes;
        double variance = fabs(own[1].sampling_variance - own[0].sampling_variance) +
                          fabs(other[1].sampling_variance - other[0].sampling_variance);
        if (fall <= rise / 3 || fabs(rise - fall) > MIRRORED * rise + 3 * sqrt(variance)) {
            return false;
        }
    }
    return true;
}

/* A cache that one function fills and another refreshes is two sites, of which one rises. */
static void doubt_mirrored_growth(struct leaks *leaks) {
    FOR_EACH (other, leaks->sites) {
        if (other->judgement.is_by_births || other->judgement.verdict != VERDICT_BOUNDED ||
            leaks->growing == 0) {
            continue;
        }
        struct curve falling = curve_of_holdings(&other->holdings);
        double fall = curve_peak(&falling)->live.bytes - curve_last(&falling)->live.bytes;
        FOR_EACH (leak, leaks->sites) {
            if (!grows_by_history(&leak->judgement) || leak->kind != other->kind ||
                fall < leak->judgement.grown_bytes / 2) {
                continue;
            }
            struct curve rising = curve_of_holdings(&leak->holdings);
            if (mirrors(&rising, &falling, &leak->judgement)) {
                leak->judgement = judgement_of(
                    VERDICT_UNCLEAR,
                    temp_format("grew by %s, but %s shrank in step, as if its blocks were being "
                                "replaced; a dump after that has run out would tell",
                                format_bytes(leak->judgement.grown_bytes), other->where.function));
            }
            free(rising.points.items);
        }
        free(falling.points.items);
    }
}

/* After an attachment, a cache that turns over fills with blocks that we see, and loses only those
 * that we do not. */
static void doubt_replacements(struct leaks *leaks) {
    const struct blind_spots *spots = &leaks->blind_spots;
    FOR_EACH (leak, leaks->sites) {
        bool is_heap = leak->kind == SITE_HEAP;
        double grown =
            leak->judgement.is_by_births ? leaks_size(leak) : leak->judgement.grown_bytes;
        if (leak->judgement.verdict == VERDICT_GROWING &&
            (is_heap ? spots->replacing_bytes : spots->replacing_mapped_bytes) > grown / 2 &&
            (double)leak->reach.bytes.value <= grown / 2) {
            leak->judgement = judgement_of(
                VERDICT_UNCLEAR,
                temp_format(
                    "grew by %s, but the %s did not keep up, so these may only be replacing "
                    "%s from before the attachment; a longer one would tell",
                    format_bytes(grown), is_heap ? "whole heap" : "address space",
                    is_heap ? "blocks" : "mappings"));
        }
    }
}

/* Megabytes of idle stacks would otherwise come before most of the heap. */
static bool comes_last(const struct leak *leak) {
    return leak->kind != SITE_HEAP && leak->judgement.verdict != VERDICT_GROWING;
}

static int largest_first(const void *one, const void *other) {
    const struct leak *first = one;
    const struct leak *second = other;
    int order = COMPARE(comes_last(first), comes_last(second));
    order = order ? order : COMPARE(second->live.value, first->live.value);
    order = order ? order : COMPARE(leaks_size(second), leaks_size(first));
    order = order ? order : grouping_compare(&first->where, &second->where);
    return order ? order : COMPARE(first->kind, second->kind);
}

/* Drops what has been merged away and, if asked, what holds nothing. Counts the rest. */
static void tidy(struct leaks *leaks, bool drops_empty) {
    size_t kept = 0;
    leaks->growing = leaks->unclear = 0;
    FOR_EACH (leak, leaks->sites) {
        if (leak->holdings.count == 0 ||
            (drops_empty && leaks_size(leak) <= 0 && leak->reach.objects.value <= 0)) {
            free(leak->holdings.items);
            continue;
        }
        leaks->growing += leak->judgement.verdict == VERDICT_GROWING;
        leaks->unclear += leak->judgement.verdict == VERDICT_UNCLEAR;
        leaks->is_by_births |=
            drops_empty && leak->judgement.is_by_births && leak->kind == SITE_HEAP;
        leaks->sites.items[kept++] = *leak;
    }
    leaks->sites.count = kept;
    VECTOR_SORT(leaks->sites, largest_first);
}

struct leaks leaks_begin(const struct pattern *wrappers, const struct suppressions *suppressions) {
    return (struct leaks){.gathering = gathering_begin(wrappers, suppressions)};
}

void leaks_keep_calendar(struct leaks *leaks, const struct calendar *calendar) {
    gathering_keep_calendar(leaks->gathering, calendar);
}

void leaks_add(struct leaks *leaks, const struct series *process) {
    gathering_add(leaks->gathering, process);
    blind_spots_add(&leaks->blind_spots, series_latest(process));
    resident_gap_add(&leaks->resident, process);
    leaks->after_exit |= profile_was_dumped_for(series_latest(process)->profile, DUMP_EXIT);
    const struct profile *profile = series_latest(process)->profile;
    if (leaks->running_pid == 0 && !leaks->after_exit &&
        !profile_was_dumped_for(profile, DUMP_KILLED) && !profile_fact(profile, FACT_SCAN)) {
        leaks->running_pid = series_facts(process)->pid;
    }
}

static int lost_first(const void *one, const void *other) {
    const struct leak *first = *(const struct leak *const *)one;
    const struct leak *second = *(const struct leak *const *)other;
    int order =
        has_lost_more(&second->reach, &first->reach) - has_lost_more(&first->reach, &second->reach);
    return order ? order : COMPARE(first, second);
}

leak_order leaks_lost_first(const struct leaks *leaks) {
    leak_order order = {0};
    FOR_EACH (leak, leaks->sites) {
        VECTOR_PUSH(order, leak);
    }
    VECTOR_SORT(order, lost_first);
    return order;
}

void leaks_finish(struct leaks *leaks) {
    gathering_finish(leaks->gathering, &leaks->holdings);
    leaks->gathering = NULL;
    call_path_vector paths = judge_sites(&leaks->holdings);
    FOR_EACH (path, paths) {
        VECTOR_PUSH(leaks->sites, leak_of_path(&leaks->holdings, path));
    }
    free(paths.items);
    FOR_EACH (leak, leaks->sites) {
        if (leak->holdings.count > 0 && grows_by_history(&leak->judgement)) {
            merge_fault(leaks, leak);
        }
    }
    tidy(leaks, false);
    doubt_mirrored_growth(leaks);
    doubt_replacements(leaks);
    tidy(leaks, true);
    FOR_EACH (leak, leaks->sites) {
        leak->judgement.evidence = thread_vote_remark(leak->judgement.evidence, leak->thread);
    }
}

struct leaks leaks_find(const series_vector *processes, const struct pattern *wrappers,
                        const struct suppressions *suppressions) {
    struct leaks leaks = leaks_begin(wrappers, suppressions);
    series_vector sorted = series_longest_first(processes);
    FOR_EACH (process, sorted) {
        leaks_add(&leaks, process);
    }
    free(sorted.items);
    leaks_finish(&leaks);
    return leaks;
}

struct leaks leaks_find_mapped(const struct series *process) {
    static const struct suppressions none;
    struct leaks leaks = leaks_begin(NULL, &none);
    gathering_leave_out_heap(leaks.gathering);
    leaks_add(&leaks, process);
    leaks_finish(&leaks);
    return leaks;
}

void leaks_free(struct leaks *leaks) {
    resident_gap_free(&leaks->resident);
    FOR_EACH (leak, leaks->sites) {
        free(leak->holdings.items);
    }
    free(leaks->sites.items);
    gathering_free_holdings(&leaks->holdings);
}
