#include "analysis/sites.h"

#include "analysis/wrappers.h"

enum role { NOT_YET_KNOWN, WRAPPER, MEANINGFUL };

uint32_t *sites_of_rows(struct sites *sites, const struct view *view) {
    bool is_heap = profile_find_type(view->profile, sample_type_name(SAMPLE_ALLOC_SPACE)) >= 0 ||
                   profile_find_type(view->profile, sample_type_name(SAMPLE_INUSE_SPACE)) >= 0;
    uint8_t *roles = NEW(uint8_t, view->frames.count);
    uint32_t *row_sites = NEW(uint32_t, view->rows.count);
    for (size_t i = 0; i < view->rows.count; i++) {
        const struct row *row = &view->rows.items[i];
        uint32_t blamed = row->frames[0];
        for (uint32_t depth = 0; is_heap && depth < row->depth; depth++) {
            uint32_t frame = row->frames[depth];
            if (roles[frame] == NOT_YET_KNOWN) {
                roles[frame] = wrappers_include(&view->frames.items[frame], sites->wrappers)
                                   ? WRAPPER
                                   : MEANINGFUL;
            }
            if (roles[frame] == MEANINGFUL) {
                blamed = frame;
                break;
            }
        }
        row_sites[i] = grouping_add(&sites->grouping, &view->frames.items[blamed]);
    }
    free(roles);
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
