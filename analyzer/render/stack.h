/* The stack that is shown beneath a finding, innermost frame first. */
#ifndef HEAPPROF_RENDER_STACK_H
#define HEAPPROF_RENDER_STACK_H

#include "analysis/sites.h"
#include "render/allowance.h"
#include "render/table.h"

/* Spells out the stack of each row that has an example. Without --depth, it lists what the site
 * called, the site and its nearest callers, and sums up a library's inside in one line. The
 * footnotes get a sentence on how to find any names that are missing. */
void stack_fill_all(struct table *table);

const char *stack_title_at(const struct example *example, uint32_t depth);
/* Returns the frames that --depth asks for, and the depth of the first. They begin at the site. If
 * its callers leave room, they reach further inwards. */
struct stack stack_asked_for(const struct example *example, uint32_t *first);
/* Returns a sentence that says how to get the names that the stack lacks at or beneath its site, or
 * an empty string if it lacks none. */
const char *stack_missing_names(const struct example *example);

/* Returns the innermost part of the stack, which goes into JSON. */
struct stack stack_for_json(const struct example *example);

#endif
