/* How much of an output its stacks may take. A small file can describe stacks that would fill a
 * disk when they are spelt out, so the longest lose frames from their middles. */
#ifndef HEAPPROF_RENDER_ALLOWANCE_H
#define HEAPPROF_RENDER_ALLOWANCE_H

#include "analysis/stack_store.h"

/* Add every stack to a zeroed struct, settle it, and then ask for each stack's gap. */
struct allowance {
    /* Returns about how many bytes a frame takes in this output. Set it first. */
    size_t (*size_of)(const struct frame *frame);
    VECTOR(size_t) sizes; /* until it is settled */
    size_t per_stack;     /* from then on */
};

/* The frames that are left out of a stack, by their depths. It may be empty. */
struct gap {
    uint32_t first, end;
};

void allowance_add(struct allowance *allowance, const struct stack *stack);
void allowance_settle(struct allowance *allowance);
/* The innermost and the outermost frame are never left out. */
struct gap allowance_gap(const struct allowance *allowance, const struct stack *stack);

/* Returns what stands in a gap's place, such as "[15000 frames cut]". It is a temporary string. */
const char *allowance_describe(struct gap gap);

#endif
