/* An account as `memory` shows it: its figures, and the sites and places behind them. */
#ifndef HEAPPROF_ANALYSIS_ACCOUNT_SITES_H
#define HEAPPROF_ANALYSIS_ACCOUNT_SITES_H

#include "analysis/sites.h"
#include "model/account.h"

struct account_site {
    enum charge_kind kind;
    bool is_place; /* it has a name and no stack */
    struct frame where;
    struct example example;
    int64_t bytes;
    int64_t samples; /* 0 if the figure is exact */
};

struct statement {
    struct account account;
    const struct profile *profile;
    VECTOR(struct account_site) sites; /* largest first; the caller frees the items */
};

/* The result points into the view. Returns false if its profile has no account. */
bool account_sites_find(struct statement *statement, const struct view *view,
                        const struct pattern *wrappers);

#endif
