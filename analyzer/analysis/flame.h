/* Stacks of function names, merged and in order, and the boxes of their flame graph. */
#ifndef HEAPPROF_ANALYSIS_FLAME_H
#define HEAPPROF_ANALYSIS_FLAME_H

#include "analysis/estimate.h"
#include "analysis/stack_store.h"

enum flame_kind {
    FLAME_OF_SIZES,
    FLAME_OF_PAIR,    /* each value has a base */
    FLAME_OF_CHANGES, /* the values are differences already, and may be negative */
};

/* Of one sample type. The values of several stacks add up field by field. */
struct flame_value {
    int64_t value, base;
    double variance; /* of their difference */
    int64_t waiting; /* the part of the value in which a thread was off the CPU */
};

struct flame_stack {
    struct stack stack;
    uint32_t number; /* of its run of values */
    bool is_inverted;
};

/* Set the first four fields, and leave the rest zeroed. It must not move once it has a stack. */
struct flame {
    const struct value_type *types;
    uint32_t type_count;
    enum flame_kind kind;
    bool is_inverted; /* the innermost frames are at level 0 */
    bool has_waiting;
    struct stack_store store;
    struct keyed numbers;              /* of the stacks that are in the store */
    VECTOR(uint32_t) runs;             /* by those numbers */
    VECTOR(struct flame_value) values; /* type_count for each run */
    VECTOR(struct flame_stack) stacks; /* once it is finished, distinct and sorted from level 0 */
};

void flame_add(struct flame *flame, const struct view *view, bool is_base);
void flame_finish(struct flame *flame);
void flame_scale_base(struct flame *flame, uint32_t type, double factor);
void flame_free(struct flame *flame);

static inline const char *flame_function(const struct flame_stack *stack, uint32_t level) {
    uint32_t depth = stack->is_inverted ? level : stack->stack.depth - 1 - level;
    return stack_store_frame(&stack->stack, depth)->function;
}

/* Returns the stack's value for each type. */
static inline struct flame_value *flame_values(const struct flame *flame,
                                               const struct flame_stack *stack) {
    return flame->values.items + (size_t)stack->number * flame->type_count;
}

void flame_add_value(struct flame_value *sum, const struct flame_value *part);
/* A stack is as wide as the larger of its two values, so that what has gone still shows. */
double flame_width(const struct flame_value *value);

struct flame_box {
    const char *function;
    uint32_t level;     /* 0 for the box of everything */
    double left, width; /* shares of the whole */
    struct flame_value sum;
};

typedef VECTOR(struct flame_box) box_vector;

/* What is drawn of a graph. */
struct flame_limits {
    double narrowest; /* a share of the whole */
    uint32_t deepest; /* level */
    size_t most_bytes;
    size_t (*size_of)(const char *function); /* of a box, in the output */
};

/* Parents come before their children. The first two limits are tightened until the boxes fit in the
 * third. The caller frees the items. */
box_vector flame_lay_out(const struct flame *flame, uint32_t type, struct flame_limits *limits);

#endif
