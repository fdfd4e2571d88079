/* A flame graph's stacks and values, as assets/stacks.js takes them. */
#ifndef HEAPPROF_PAGE_FLAME_DATA_H
#define HEAPPROF_PAGE_FLAME_DATA_H

#include "analysis/flame.h"

struct flame_data {
    char *packed;
    struct keyed numbers; /* of the functions that it has, by their pointers */
};

/* If the stacks do not all fit, the smallest calls are summed up, and the data says so. */
struct flame_data flame_data_make(const struct flame *flame);
void flame_data_free(struct flame_data *data);

/* Returns the way to the frame at this depth from the outermost one, as a temporary list of numbers
 * that the script understands. */
const char *flame_data_path(const struct flame_data *data, const struct stack *stack,
                            uint32_t depth);

/* Returns the change that gets the deepest colour: the largest of any box that is wide enough to
 * see without zooming. */
double flame_data_largest_change(const struct flame *flame, uint32_t type);

/* A box of this share is about one pixel wide. */
#define FLAME_DATA_VISIBLE_SHARE 1e-3

#endif
