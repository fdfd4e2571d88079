/* The findings of a scan as tables and sentences. `limit` is the largest number of rows. */
#ifndef HEAPPROF_RENDER_REACH_TABLE_H
#define HEAPPROF_RENDER_REACH_TABLE_H

#include "analysis/leaks.h"
#include "render/table.h"

/* Says how much of the heap is unreachable. Returns NULL if no process was scanned. */
const char *reach_table_summary(const struct scan_totals *totals);
/* Lists the sites that have lost blocks, those that have lost them directly first. */
struct table reach_table_of_lost(const struct leaks *leaks, size_t limit);
/* Lists the reachable blocks by their holders. It is for a process whose stacks are not known. */
struct table reach_table_of_held(const struct leaks *leaks, size_t limit);

/* Returns words such as "lost directly". The site must have lost something. */
const char *reach_table_describe_loss(const struct leak *leak);
/* Returns words such as "reachable through the global `orders`, then blocks from `add_order`", or
 * NULL if nothing is known. */
const char *reach_table_describe(const struct leak *leak);

#endif
