/* One finding as a card: what was found, its curve, its source lines and its stack. */
#ifndef HEAPPROF_PAGE_FINDING_H
#define HEAPPROF_PAGE_FINDING_H

#include "analysis/churn.h"
#include "analysis/leaks.h"
#include "page/page.h"

void finding_write_leak(struct page *page, const struct leak *leak);
void finding_write_churn(struct page *page, const struct churn *churn,
                         const struct churn_site *site);
/* Says so if there were more findings than the limit. `kind` is as in "sites that grow". */
void finding_write_remainder(const struct page *page, size_t count, const char *kind);

#endif
