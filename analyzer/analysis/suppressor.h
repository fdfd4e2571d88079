/* Which rows a file of suppressions matches. */
#ifndef HEAPPROF_ANALYSIS_SUPPRESSOR_H
#define HEAPPROF_ANALYSIS_SUPPRESSOR_H

#include "analysis/view.h"
#include "formats/suppressions.h"

/* Set `suppressions`, and leave the rest zeroed. It remembers names by their pointers, so all the
 * views must share one pool. */
struct suppressor {
    const struct suppressions *suppressions;
    struct keyed texts;
    VECTOR(bool) matches;
};

bool suppressor_matches_frame(struct suppressor *suppressor, const struct frame *frame);
/* Returns, for each row, whether any of its frames matches. The caller frees the array. */
bool *suppressor_rows(struct suppressor *suppressor, const struct view *view);
/* Takes those rows out of the view. */
void suppressor_drop_rows(struct suppressor *suppressor, struct view *view);
void suppressor_free(struct suppressor *suppressor);

#endif
