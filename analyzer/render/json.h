/* The results of the analyses as JSON on standard output, as docs/json.md describes them. `limit`
 * is the largest number of sites to print. */
#ifndef HEAPPROF_RENDER_JSON_H
#define HEAPPROF_RENDER_JSON_H

#include "analysis/budget.h"
#include "analysis/churn.h"
#include "analysis/leaks.h"
#include "analysis/top.h"
#include "render/json_parts.h"

/* The caller owns the result. */
json_t *json_of_top(const struct top *top, size_t limit);
void json_print_top(const struct top *top, size_t limit);
void json_print_leaks(const struct leaks *leaks, size_t limit);
void json_print_churn(const struct churn *churn, size_t limit);
void json_print_diff(const struct diff *diff, size_t limit);
void json_print_budgets(const struct budget *budgets, size_t count);

#endif
