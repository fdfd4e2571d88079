/* The results of the analyses as tables and sentences. `limit` is the largest number of rows. */
#ifndef HEAPPROF_RENDER_TABLES_H
#define HEAPPROF_RENDER_TABLES_H

#include "analysis/churn.h"
#include "analysis/diff.h"
#include "analysis/top.h"
#include "render/prose.h"

struct table tables_of_top(const struct top *top, bool by_cum, size_t limit);
struct table tables_of_churn(const struct churn *churn, size_t limit);
void tables_sum_up_diff(const struct prose *prose, const struct diff *diff);
/* Significant changes come first. */
struct table tables_of_diff(const struct diff *diff, size_t limit);

/* Returns a description such as "app, pid 12, after 3 min, sampled every 512 KiB". */
const char *tables_describe(const series_vector *processes);

#endif
