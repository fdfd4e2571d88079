/* Where time went, in words and tables. */
#ifndef HEAPPROF_RENDER_TIME_TEXT_H
#define HEAPPROF_RENDER_TIME_TEXT_H

#include "analysis/time_spent.h"
#include "render/prose.h"

/* The totals, and how far the stacks can be trusted. */
void time_text_sum_up(const struct prose *prose, const struct time_spent *spent);
/* These two say nothing if there are no states, or no samples. */
void time_text_states(const struct prose *prose, const struct time_spent *spent, size_t limit);
void time_text_allocator(const struct prose *prose, const struct time_spent *spent, size_t limit);

#endif
