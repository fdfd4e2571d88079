/* Numbers the functions, lines, files, libraries or threads of any number of views. */
#ifndef HEAPPROF_ANALYSIS_GROUPING_H
#define HEAPPROF_ANALYSIS_GROUPING_H

#include "analysis/view.h"
#include "support/keyed.h"

enum grain {
    GRAIN_FUNCTION,
    GRAIN_LINE,
    GRAIN_FILE,
    GRAIN_LIBRARY,
    GRAIN_THREAD,
    GRAIN_POOL,
    GRAIN_STATE
};

/* The last three divide rows, not frames. A group has the thread's name or state in place of a
 * function. */
static inline bool grouping_is_of_threads(enum grain grain) {
    return grain >= GRAIN_THREAD;
}

/* To make an empty grouping, set `grain` and leave the rest zeroed. */
struct grouping {
    enum grain grain;
    struct keyed numbers;
    VECTOR(struct frame) groups; /* fields that the grain does not use are empty */
};

uint32_t grouping_add(struct grouping *grouping, const struct frame *frame);
uint32_t grouping_add_thread(struct grouping *grouping, const struct row *row);
/* Returns the group of each of the view's frames. The caller frees the array. */
uint32_t *grouping_of_frames(struct grouping *grouping, const struct view *view);
void grouping_free(struct grouping *grouping);

const char *grouping_grain_name(enum grain grain);
/* Describes a group or a frame in a few words, such as "parse  json.c:120". */
const char *grouping_title(const struct frame *frame);
/* Gives a fixed order for frames that tie on their values. */
int grouping_compare(const struct frame *one, const struct frame *other);

#endif
