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

/* Returns the innermost part of the stack, which goes into JSON. */
struct stack stack_for_json(const struct example *example);

#endif
