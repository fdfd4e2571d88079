/* The words and the table of the live view, for the screen and for plain lines alike. */
#ifndef HEAPPROF_WATCH_BOARD_H
#define HEAPPROF_WATCH_BOARD_H

#include "render/table.h"
#include "watch/lookout.h"

enum board_order { ORDER_BY_GROWTH, ORDER_BY_SIZE, ORDER_BY_ALLOCATIONS };

void board_sort(struct sighting *sighting, enum board_order order);
/* Returns the column that the order is by. */
size_t board_column_of(enum board_order order);
/* Returns at most `count` rows, from this site on. */
struct table board_table(const struct sighting *sighting, size_t first, size_t count);
const char *board_title_of(const struct watched_site *site);

/* Returns how many sites grow, as a sentence. */
struct cell board_verdict(const struct sighting *sighting);
/* Returns a line for each reason to distrust what is shown, or NULL. */
const char *board_doubts(const struct lookout *lookout);

#endif
