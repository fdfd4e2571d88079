/* Source files with values by line. */
#ifndef HEAPPROF_RENDER_LISTING_H
#define HEAPPROF_RENDER_LISTING_H

#include "analysis/top.h"
#include "render/source.h"

/* Prints one function, from the entries of `lines` that belong to it. */
void listing_print(const struct top_entry *function, const struct top *lines,
                   struct sources *sources);

#endif
