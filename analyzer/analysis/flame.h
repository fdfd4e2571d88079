/* Stacks of function names, merged and in order, and the boxes of their flame graph. */
#ifndef HEAPPROF_ANALYSIS_FLAME_H
#define HEAPPROF_ANALYSIS_FLAME_H

#include "analysis/estimate.h"

struct flame_stack {
    const struct view *view;
    const struct row *row;
    int64_t value, base_value;
};

/* Free `stacks.items`. */
struct flame {
    struct value_type type;
    bool has_base;
    VECTOR(struct flame_stack) stacks; /* distinct, and sorted from the outermost frame */
};

/* `base` may be NULL. The result points into the views. */
struct flame flame_collect(const series_vector *processes, const struct view *base,
                           struct value_type type);

/* Level 0 is the outermost. */
static inline const char *flame_function(const struct flame_stack *stack, uint32_t level) {
    return stack->view->frames.items[stack->row->frames[stack->row->depth - 1 - level]].function;
}

struct flame_box {
    const char *function;
    uint32_t level;     /* 0 for the box of everything */
    double left, width; /* shares of the whole */
    double value, base_value;
};

typedef VECTOR(struct flame_box) box_vector;

/* Parents come before their children. With a base, a stack is as wide as the larger of its two
 * values, so that what has gone still shows. The caller frees the items. */
box_vector flame_lay_out(const struct flame *flame, double narrowest);

#endif
