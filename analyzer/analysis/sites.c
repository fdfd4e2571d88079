#include "analysis/sites.h"

uint32_t *sites_of_blames(struct sites *sites, const struct view *view,
                          const struct blame *blames) {
    uint32_t *row_sites = NEW(uint32_t, view->rows.count);
    for (size_t i = 0; i < view->rows.count; i++) {
        row_sites[i] = grouping_add(&sites->grouping, &blames[i].where);
    }
    return row_sites;
}

uint32_t *sites_of_rows(struct sites *sites, const struct view *view) {
    struct blame *blames = blame_rows(view, sites->wrappers);
    uint32_t *row_sites = sites_of_blames(sites, view, blames);
    free(blames);
    return row_sites;
}

void sites_tally(const struct sites *sites, const struct view *view, const uint32_t *row_sites,
                 const char *type, tally_vector *tally) {
    VECTOR_EXTEND(*tally, sites->grouping.groups.count);
    struct measure measure = estimate_measure(view, type);
    for (size_t i = 0; i < view->rows.count; i++) {
        struct estimate part = estimate_of_row(&view->rows.items[i], measure);
        estimate_add(&tally->items[row_sites[i]], &part);
    }
}
