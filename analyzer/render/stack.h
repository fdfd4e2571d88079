/* The stack that is shown beneath a finding, innermost frame first. */
#ifndef HEAPPROF_RENDER_STACK_H
#define HEAPPROF_RENDER_STACK_H

#include "analysis/sites.h"
#include "render/table.h"

/* Without --depth, this lists what the site called, the site and its nearest callers, and sums up
 * a library's inside in one line. */
void stack_fill(struct table_row *row, const struct example *example);

/* Returns a sentence that says how to get the names that the stack lacks at or beneath its site, or
 * an empty string if it lacks none. */
const char *stack_missing_names(const struct example *example);
/* Adds that sentence to the table's footnotes, unless it is there already. */
void stack_note_missing_names(struct table *table, const struct example *example);

/* Returns how many of the stack's innermost frames go into JSON. */
uint32_t stack_json_depth(const struct example *example);

#endif
