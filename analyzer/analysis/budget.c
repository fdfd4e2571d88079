#include "analysis/budget.h"

#define Z_999 3.09

/* Adds a site to the culprits if it is among the largest few, which are kept in order. */
static void offer_culprit(struct budget *budget, struct frame where, double value) {
    size_t rank = budget->culprit_count;
    for (; rank > 0 && budget->culprits[rank - 1].value < value; rank--) {
        if (rank < BUDGET_MOST_CULPRITS) {
            budget->culprits[rank] = budget->culprits[rank - 1];
        }
    }
    if (rank < BUDGET_MOST_CULPRITS && value > 0) {
        budget->culprits[rank] = (struct culprit){where, value};
        budget->culprit_count += budget->culprit_count < BUDGET_MOST_CULPRITS;
    }
}

static enum budget_outcome outcome_of(const struct budget *budget, bool beyond_noise) {
    return budget->actual <= budget->limit ? BUDGET_KEPT
           : beyond_noise                  ? BUDGET_EXCEEDED
                                           : BUDGET_WITHIN_NOISE;
}

struct budget budget_check_total(const series_vector *processes, struct value_type type,
                                 double limit, const struct pattern *wrappers) {
    struct estimate total = {0};
    struct sites sites = {.grouping.grain = GRAIN_LINE, .wrappers = wrappers};
    tally_vector tally = {0};
    FOR_EACH (process, *processes) {
        uint32_t *row_sites = sites_of_rows(&sites, series_latest(process));
        sites_tally(&sites, series_latest(process), row_sites, type.type, &tally);
        estimate_add_view(&total, series_latest(process), type.type);
        free(row_sites);
    }
    struct budget budget = {.type = type, .limit = limit, .actual = (double)total.value};
    budget.outcome = outcome_of(&budget, estimate_interval(&total, Z_999).low > limit);
    for (size_t i = 0; i < tally.count; i++) {
        offer_culprit(&budget, sites.grouping.groups.items[i], (double)tally.items[i].value);
    }
    grouping_free(&sites.grouping);
    free(tally.items);
    return budget;
}

struct budget budget_check_unreachable(const struct leaks *leaks, double limit) {
    const struct scan_totals *totals = &leaks->holdings.scan;
    struct budget budget = {
        .type = {SAMPLE_UNREACHABLE_SPACE, SAMPLE_TYPES[SAMPLE_INUSE_SPACE].unit},
        .limit = limit,
        .actual = (double)totals->bytes};
    struct estimate listed = {0};
    FOR_EACH (leak, leaks->sites) {
        estimate_add(&listed, &leak->reach.bytes);
        offer_culprit(&budget, leak->where, (double)leak->reach.bytes.value);
    }
    double doubt =
        estimate_interval(&totals->left_out, Z_999).high - (double)totals->left_out.value;
    budget.outcome = outcome_of(&budget, budget.actual - doubt > limit ||
                                             estimate_interval(&listed, Z_999).low > limit);
    return budget;
}

struct budget budget_check_increase(const struct diff *diff, double share, double amount) {
    double old = (double)diff->old_total.value;
    struct budget budget = {.type = diff->type,
                            .limit = share * old + amount,
                            .actual = (double)diff->new_total.value - old,
                            .is_increase = true};
    struct estimate allowed = diff->old_total;
    allowed.variance *= (1 + share) * (1 + share);
    allowed.unseen *= 1 + share;
    allowed.value = estimate_round(old + budget.limit);
    budget.outcome = outcome_of(&budget, estimate_distance(&allowed, &diff->new_total) > Z_999);

    bool any_significant = false;
    FOR_EACH (change, diff->sites) {
        any_significant |= change->significant && change->delta > 0;
    }
    FOR_EACH (change, diff->sites) {
        if (change->significant || !any_significant) {
            offer_culprit(&budget, change->where, change->delta);
        }
    }
    return budget;
}
