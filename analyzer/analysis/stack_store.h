/* Stacks that outlast the views that they came from. Each distinct one is stored once. */
#ifndef HEAPPROF_ANALYSIS_STACK_STORE_H
#define HEAPPROF_ANALYSIS_STACK_STORE_H

#include "analysis/view.h"

struct stack {
    const struct view *view;
    const uint32_t *frames; /* indexes into the view's, innermost first */
    uint32_t depth;
};

static inline const struct frame *stack_store_frame(const struct stack *stack, uint32_t depth) {
    return &stack->view->frames.items[stack->frames[depth]];
}

/* A zeroed struct is empty. It must not move once it has a stack. */
struct stack_store {
    struct view view;   /* has only frames */
    VECTOR(bool) marks; /* for each of those */
    struct keyed frame_numbers, stacks;
    uint64_t visit;              /* of the view that was given last */
    VECTOR(uint32_t) renumbered; /* for each of that view's frames, 1 + its number here, or 0 */
    VECTOR(uint32_t) scratch;
};

/* Returns the row's stack in a form that lasts as long as the store and the dataset. Stacks that
 * had to be copied are equal if their `frames` pointers are. `marks` is NULL or has a flag for each
 * of the view's frames, which is copied with it. */
struct stack stack_store_keep(struct stack_store *store, const struct view *view,
                              const struct row *row, const bool *marks);
void stack_store_free(struct stack_store *store);

#endif
