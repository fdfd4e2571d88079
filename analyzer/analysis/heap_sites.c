#include "analysis/heap_sites.h"

static void add_findings(heap_site_vector *sites, const struct leaks *leaks, bool *is_taken) {
    FOR_EACH (leak, leaks->sites) {
        if (leak->kind == SITE_HEAP) {
            VECTOR_PUSH(*sites, {leak, leak->where, leak->example, leak->holdings});
            FOR_EACH (holding, leak->holdings) {
                is_taken[*holding - leaks->holdings.all.items] = true;
            }
        }
    }
}

static int64_t allocated_by(const struct holding *holding) {
    return holding->pool ? 0 : holding_value(holding, holding->dump->allocated).value;
}

heap_site_vector heap_sites_find(const struct leaks *leaks) {
    const struct holdings *holdings = &leaks->holdings;
    heap_site_vector sites = {0};
    bool *is_taken = NEW(bool, holdings->all.count);
    add_findings(&sites, leaks, is_taken);
    size_t *counts_with = NEW(size_t, holdings->sites.grouping.groups.count);
    FOR_EACH (holding, holdings->all) {
        if (holding->row->kind != SITE_HEAP || is_taken[holding - holdings->all.items]) {
            continue;
        }
        if (counts_with[holding->site] == 0) {
            VECTOR_PUSH(sites, {NULL, holdings->sites.grouping.groups.items[holding->site]});
            counts_with[holding->site] = sites.count;
        }
        struct heap_site *site = &sites.items[counts_with[holding->site] - 1];
        if (site->holdings.count == 0 || allocated_by(holding) > site->example.value) {
            site->example = holdings_example(holding);
            site->example.value = allocated_by(holding);
        }
        VECTOR_PUSH(site->holdings, holding);
    }
    free(counts_with);
    free(is_taken);
    return sites;
}

void heap_sites_free(heap_site_vector *sites) {
    FOR_EACH (site, *sites) {
        free(site->leak ? NULL : site->holdings.items);
    }
    free(sites->items);
}
