/* The findings of `leaks` as tables and sentences. `limit` is the largest number of rows. */
#ifndef HEAPPROF_RENDER_LEAK_TABLE_H
#define HEAPPROF_RENDER_LEAK_TABLE_H

#include "analysis/leaks.h"
#include "render/table.h"

#define LEAK_TABLE_NOT_PROOF                                                                       \
    "Growth is not proof of a leak: these blocks may still be reachable, and wanted."

#define LEAK_TABLE_MAPPED_TITLE "Mappings and threads"
#define LEAK_TABLE_NOT_RESIDENT "Mapped bytes are no part of the heap, and need not be resident."

/* Mappings and threads have a table of their own. */
enum leak_table_part { LEAK_TABLE_HEAP, LEAK_TABLE_MAPPED };

size_t leak_table_count(const struct leaks *leaks, enum leak_table_part part, bool only_growing);
/* Growing sites come first, then unclear ones, then bounded ones, and last those that are too small
 * to matter. With `sums_up_small`, those get one footnote instead of rows. */
struct table leak_table_of_sites(const struct leaks *leaks, enum leak_table_part part, size_t limit,
                                 bool sums_up_small);
struct table leak_table_of_never_freed(const struct leaks *leaks, size_t limit);

struct cell leak_table_verdict(const struct judgement *judgement);
struct cell leak_table_pace_cell(const struct judgement *judgement);

/* Returns what a site holds, as in "3 MiB" or "3 MiB in 12 mappings". */
const char *leak_table_holdings(const struct leak *leak);
/* Returns a growing site's pace, as in "+3 MiB a minute, which doubles it in 2 h". */
const char *leak_table_pace(const struct leak *leak);
/* Returns the time from which a site's curve is worth showing: 0, unless its growth is recent. */
double leak_table_curve_start(const struct leak *leak, const struct curve *curve);
/* Returns a line for each reason why there may be growth that was not found, or NULL. A gap
 * between the resident set and the heap is one more, which is said apart and first. */
const char *leak_table_doubts(const struct leaks *leaks);
/* Returns those of the lines that are not about unclear sites, or NULL. */
const char *leak_table_blind_spots(const struct leaks *leaks);

#endif
