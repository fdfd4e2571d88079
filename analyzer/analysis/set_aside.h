/* The blocks that a language's runtime allocates once and keeps until the process ends. Nobody can
 * free them, so they are no finding. The same code also allocates for objects that a program can
 * leak, so a stack alone does not decide: the blocks must be as few as the runtime needs. */
#ifndef HEAPPROF_ANALYSIS_SET_ASIDE_H
#define HEAPPROF_ANALYSIS_SET_ASIDE_H

#include "analysis/view.h"

/* Returns, for each row, NULL or a static phrase such as "the standard streams' buffers". Equal
 * phrases have equal pointers. A row of births goes with the row of its stack and size class. The
 * caller frees the array. */
const char **set_aside_rows(const struct view *view);

/* Bytes by phrase, largest first. A zeroed vector is empty, and its owner frees `items`. */
struct set_aside_total {
    const char *phrase;
    int64_t bytes;
};

typedef VECTOR(struct set_aside_total) set_aside_totals;

void set_aside_add(set_aside_totals *totals, const char *phrase, int64_t bytes);
/* Returns a sentence that lists the totals. There must be at least one. */
const char *set_aside_describe(const set_aside_totals *totals);

#endif
