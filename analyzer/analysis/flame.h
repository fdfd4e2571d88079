/* Stacks of function names, merged and in order, and the boxes of their flame graph. */
#ifndef HEAPPROF_ANALYSIS_FLAME_H
#define HEAPPROF_ANALYSIS_FLAME_H

#include "analysis/estimate.h"
#include "analysis/stack_store.h"

struct flame_stack {
    struct stack stack;
    int64_t value, base_value;
};

/* Set `type` and `store`, and leave the rest zeroed. Once it is finished, free `stacks.items`. */
struct flame {
    struct value_type type;
    struct stack_store *store; /* several graphs may share one */
    bool has_base;
    struct keyed numbers;              /* of the stacks that are in the store */
    VECTOR(size_t) places;             /* in `stacks`, by those numbers */
    VECTOR(struct flame_stack) stacks; /* distinct, and sorted from the outermost frame */
};

void flame_add(struct flame *flame, const struct view *view, bool is_base);
void flame_finish(struct flame *flame);

/* Level 0 is the outermost. */
static inline const char *flame_function(const struct flame_stack *stack, uint32_t level) {
    return stack_store_frame(&stack->stack, stack->stack.depth - 1 - level)->function;
}

struct flame_box {
    const char *function;
    uint32_t level;     /* 0 for the box of everything */
    double left, width; /* shares of the whole */
    double value, base_value;
};

typedef VECTOR(struct flame_box) box_vector;

/* What is drawn of a graph. */
struct flame_limits {
    double narrowest; /* a share of the whole */
    uint32_t deepest; /* level */
    size_t most_bytes;
    size_t (*size_of)(const char *function); /* of a box, in the output */
};

/* Parents come before their children. With a base, a stack is as wide as the larger of its two
 * values, so that what has gone still shows. The first two limits are tightened until the boxes fit
 * in the third. The caller frees the items. */
box_vector flame_lay_out(const struct flame *flame, struct flame_limits *limits);

#endif
