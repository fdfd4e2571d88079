#include "analysis/diff.h"

#include <math.h>

#define FALSE_ALARM_ODDS 0.05

static struct estimate sum_of(const tally_vector *tally) {
    struct estimate total = {0};
    FOR_EACH (part, *tally) {
        estimate_add(&total, part);
    }
    return total;
}

/* A site's share is uncertain both by its own error and by the error of the rest of the total. */
static struct estimate as_share(struct estimate site, const struct estimate *total, double scale) {
    double share = total->value != 0 ? (double)site.value / (double)total->value : 0;
    double own = (1 - share) * (1 - share);
    double rest = share * share;
    site.variance =
        (own * site.variance + rest * (total->variance - site.variance)) * scale * scale;
    site.unseen =
        (fabs(1 - share) * site.unseen + fabs(share) * (total->unseen - site.unseen)) * scale;
    site.value = estimate_round((double)site.value * scale);
    return site;
}

static int largest_first(const void *one, const void *other) {
    const struct change *first = one;
    const struct change *second = other;
    int order = COMPARE(fabs(second->delta), fabs(first->delta));
    return order ? order : grouping_compare(&first->where, &second->where);
}

typedef VECTOR(struct example) example_vector;

static void add_view(struct sites *sites, const struct view *view, const char *type,
                     tally_vector *tally, example_vector *examples) {
    struct blame *blames = blame_rows(view, sites->wrappers);
    uint32_t *row_sites = sites_of_blames(sites, view, blames);
    sites_tally(sites, view, row_sites, type, tally);
    VECTOR_EXTEND(*examples, sites->grouping.groups.count);
    struct measure measure = estimate_measure(view, type);
    for (size_t i = 0; i < view->rows.count; i++) {
        const struct row *row = &view->rows.items[i];
        struct example *example = &examples->items[row_sites[i]];
        int64_t value = estimate_of_row(row, measure).value;
        if (!example->stack.view || value > example->value) {
            *example = (struct example){
                {view, row->frames, row->depth}, value, blames[i].depth, blames[i].library};
        }
    }
    free(row_sites);
    free(blames);
}

struct diff diff_compute(const struct view *old, const struct view *new, struct value_type type,
                         const struct pattern *wrappers, bool normalize) {
    struct sites sites = {.grouping.grain = GRAIN_FUNCTION, .wrappers = wrappers};
    tally_vector tallies[2] = {0};
    example_vector examples = {0};
    add_view(&sites, old, type.type, &tallies[0], &examples);
    add_view(&sites, new, type.type, &tallies[1], &examples);
    struct diff diff = {type, sum_of(&tallies[0]), sum_of(&tallies[1]), .scale = 1};
    normalize &= diff.old_total.value > 0 && diff.new_total.value > 0;
    if (normalize) {
        diff.scale = (double)diff.new_total.value / (double)diff.old_total.value;
    }
    for (size_t i = 0; i < sites.grouping.groups.count; i++) {
        struct change change = {sites.grouping.groups.items[i], sites_value(&tallies[0], i),
                                sites_value(&tallies[1], i), examples.items[i]};
        if (normalize) {
            change.old = as_share(change.old, &diff.old_total, diff.scale);
            change.new = as_share(change.new, &diff.new_total, 1);
        }
        change.delta = (double)change.new.value - (double)change.old.value;
        diff.tested += change.old.value != 0 || change.new.value != 0;
        if (change.delta != 0) {
            VECTOR_PUSH(diff.sites, change);
        }
    }
    FOR_EACH (change, diff.sites) {
        double odds = erfc(estimate_distance(&change->old, &change->new) / M_SQRT2);
        change->significant = odds * (double)diff.tested < FALSE_ALARM_ODDS;
    }
    VECTOR_SORT(diff.sites, largest_first);
    grouping_free(&sites.grouping);
    free(examples.items);
    free(tallies[0].items);
    free(tallies[1].items);
    return diff;
}
