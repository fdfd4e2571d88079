#include "analysis/call_paths.h"

#include "analysis/growth.h"
#include "analysis/verdict.h"

#include <math.h>

/* Rows are told apart by one feature after another: the functions of the site's callers from the
 * inside out, then the template instance, and then the callers' lines. */
#define MOST_CALLERS 12
#define INSTANCE_FEATURE MOST_CALLERS
#define FEATURES (2 * MOST_CALLERS + 1)

/* Among many paths one will rise by chance, so a path that grows while its site does not must be
 * surer of it. */
#define SURE_OF_ONE_PATH 4.5
/* Callers behave differently only if the steady ones have this share of the site's bytes. */
#define SUBSTANTIAL 0.1

uint32_t call_paths_depth(const struct holding *holding, uint32_t caller) {
    const struct row *row = holding->row;
    uint32_t depth = holding->depth;
    while (caller > 0 && ++depth < row->depth) {
        caller -= holding->dump->is_users[row->frames[depth]];
    }
    return depth;
}

static uintptr_t feature_of(const struct holding *holding, uint32_t feature) {
    uint32_t caller = feature < INSTANCE_FEATURE ? feature + 1 : feature - INSTANCE_FEATURE;
    uint32_t depth = call_paths_depth(holding, caller);
    if (depth == holding->row->depth) {
        return 0;
    }
    const struct frame *frame = &holding->dump->view->frames.items[holding->row->frames[depth]];
    return feature < INSTANCE_FEATURE    ? (uintptr_t)frame->function
           : feature == INSTANCE_FEATURE ? (uintptr_t)frame->symbol
                                         : (uintptr_t)frame->line;
}

typedef VECTOR(holding_set) group_vector;

/* Groups by the first feature, from this one on, in which the rows differ. Returns no groups if
 * there is none. */
static group_vector group_by_next_difference(const holding_set *set, uint32_t *feature) {
    group_vector groups = {0};
    for (; *feature < FEATURES; ++*feature) {
        uintptr_t first = feature_of(set->items[0], *feature);
        size_t same = 1;
        while (same < set->count && feature_of(set->items[same], *feature) == first) {
            same++;
        }
        if (same < set->count) {
            break;
        }
    }
    struct keyed numbers = {0};
    for (size_t i = 0; *feature < FEATURES && i < set->count; i++) {
        uintptr_t value = feature_of(set->items[i], *feature);
        uint32_t number = keyed_add(&numbers, &value, sizeof value);
        VECTOR_EXTEND(groups, number + 1);
        VECTOR_PUSH(groups.items[number], set->items[i]);
    }
    keyed_free(&numbers);
    return groups;
}

/* Parts that have one verdict, taken together. */
struct pile {
    struct call_path path;
    size_t count;
    struct curve curve;
};

static void pile_up(struct pile *pile, struct call_path *part) {
    if (pile->count++ == 0) {
        pile->path = *part;
        return;
    }
    holdings_move(&pile->path.holdings, &part->holdings);
    pile->path.caller = 0;
    pile->path.is_one_instance = false;
}

static void judge_pile(struct pile *pile, double sureness) {
    if (pile->count > 0) {
        holdings_sort(&pile->path.holdings);
        pile->curve = curve_of_holdings(&pile->path.holdings);
        pile->path.judgement = verdict_of_curve(&pile->curve, sureness);
    }
}

/* The steady callers either hold a good part of the site's bytes, or have freed a good part of what
 * it allocated, and would have been seen to keep some if they were like the others. */
static bool behave_differently(const struct curve *whole, const struct pile *steady, double grown) {
    if (steady->count == 0 || steady->path.judgement.verdict != VERDICT_BOUNDED) {
        return false;
    }
    const struct amount *allocated = &steady->curve.allocated;
    double held = curve_peak(&steady->curve)->live.bytes;
    double kept_share = grown / fmax(whole->allocated.bytes - allocated->bytes, grown);
    return held >= SUBSTANTIAL * curve_peak(whole)->live.bytes ||
           (allocated->bytes >= SUBSTANTIAL * whole->allocated.bytes &&
            kept_share * allocated->samples >= JUDGEMENT_FEWEST_SAMPLES);
}

/* One caller's blocks may be replacing another's, as when a cache is filled at start-up and
 * refreshed by requests. Then the site as a whole has gained far less than that caller. */
static bool only_replaces(const struct curve *whole, const struct judgement *part) {
    double start = judgement_growth_start(part);
    double rise = part->grown_bytes * (part->ended - start) / (part->ended - part->began);
    return curve_at(whole, part->ended).live.bytes - curve_at(whole, start).live.bytes < rise / 2;
}

static void divide(holding_set set, uint32_t feature, double sureness, call_path_vector *paths);

struct division {
    call_path_vector growing;
    struct pile unclear, steady;
    double grown;
};

static void sort_part(struct division *division, struct call_path *part, const struct curve *whole,
                      bool whole_grows) {
    enum verdict verdict = part->judgement.verdict;
    if (verdict == VERDICT_GROWING && (whole_grows || !only_replaces(whole, &part->judgement))) {
        division->grown += part->judgement.grown_bytes;
        VECTOR_PUSH(division->growing, *part);
    } else {
        pile_up(verdict == VERDICT_UNCLEAR ? &division->unclear : &division->steady, part);
    }
}

static struct division divide_groups(group_vector groups, uint32_t feature, double sureness,
                                     const struct curve *whole, bool whole_grows) {
    call_path_vector parts = {0};
    FOR_EACH (group, groups) {
        divide(*group, feature + 1, sureness, &parts);
    }
    struct division division = {0};
    FOR_EACH (part, parts) {
        if (part->caller == 0 && feature < INSTANCE_FEATURE) {
            part->caller = feature + 1;
        }
        part->is_one_instance |= feature == INSTANCE_FEATURE;
        sort_part(&division, part, whole, whole_grows);
    }
    free(parts.items);
    /* Paths that are each too small to judge may show their growth together. */
    judge_pile(&division.unclear, sureness);
    if (division.unclear.count > 0 && division.unclear.path.judgement.verdict != VERDICT_UNCLEAR) {
        struct pile pile = division.unclear;
        division.unclear = (struct pile){0};
        sort_part(&division, &pile.path, whole, whole_grows);
        free(pile.curve.points.items);
    }
    judge_pile(&division.steady, sureness);
    return division;
}

/* A function does not set a path apart if the other paths pass through it too, further out. Returns
 * whether the path still has a name of its own. */
static bool confirm_name(struct call_path *path, const holding_set *all, uint32_t feature) {
    if (path->holdings.count > 0 && feature < INSTANCE_FEATURE && path->caller == feature + 1) {
        uintptr_t own = feature_of(path->holdings.items[0], feature);
        FOR_EACH (holding, *all) {
            bool is_other = feature_of(*holding, feature) != own;
            for (uint32_t outer = feature + 1; is_other && outer < INSTANCE_FEATURE; outer++) {
                path->caller = feature_of(*holding, outer) == own ? 0 : path->caller;
            }
        }
    }
    return path->caller > 0 || path->is_one_instance;
}

/* Two findings of one name are no clearer than one, so a site that is seen to grow as a whole is
 * divided only if a part has a name of its own. */
static bool is_worth_dividing(struct division *division, const holding_set *all, uint32_t feature,
                              const struct curve *whole, bool whole_grows) {
    if (division->growing.count == 0 ||
        (whole_grows && !behave_differently(whole, &division->steady, division->grown))) {
        return false;
    }
    confirm_name(&division->unclear.path, all, feature);
    bool has_name = confirm_name(&division->steady.path, all, feature);
    FOR_EACH (path, division->growing) {
        has_name |= confirm_name(path, all, feature);
    }
    return has_name || !whole_grows;
}

static void keep_or_free(struct call_path *path, bool keep, call_path_vector *paths) {
    if (keep && path->holdings.count > 0) {
        path->is_divided = true;
        VECTOR_PUSH(*paths, *path);
    } else {
        free(path->holdings.items);
    }
}

static bool can_hide_growth(const struct curve *curve) {
    double start = curve_at(curve, TIMELINE_WARM_UP * curve_last(curve)->seconds).kept.bytes;
    const struct amount *peak = &curve_peak(curve)->live;
    return peak->bytes > start + 1 && peak->samples > 0 &&
           (peak->samples >= JUDGEMENT_FEWEST_SAMPLES ||
            peak->sampling_variance < peak->chance_variance);
}

static void divide(holding_set set, uint32_t feature, double sureness, call_path_vector *paths) {
    struct curve curve = curve_of_holdings(&set);
    struct call_path whole = {set, verdict_of_curve(&curve, sureness)};
    bool grows = whole.judgement.verdict == VERDICT_GROWING;
    group_vector groups = {0};
    if (can_hide_growth(&curve)) {
        groups = group_by_next_difference(&set, &feature);
    }
    struct division division =
        divide_groups(groups, feature, grows ? sureness : SURE_OF_ONE_PATH, &curve, grows);
    bool divides = is_worth_dividing(&division, &set, feature, &curve, grows);
    FOR_EACH (path, division.growing) {
        keep_or_free(path, divides, paths);
    }
    keep_or_free(&division.unclear.path, divides, paths);
    keep_or_free(&division.steady.path, divides, paths);
    if (divides) {
        free(set.items);
    } else {
        VECTOR_PUSH(*paths, whole);
    }
    free(groups.items);
    free(division.growing.items);
    free(division.unclear.curve.points.items);
    free(division.steady.curve.points.items);
    free(curve.points.items);
}

void call_paths_divide(holding_set site, call_path_vector *paths) {
    divide(site, 0, GROWTH_SURE, paths);
}
