/* The comments of a sum of profiles. It has the facts of the first, but the losses of all are added
 * up and their warnings are kept, so that it still says what is missing. */
#ifndef HEAPPROF_MODEL_MERGE_COMMENTS_H
#define HEAPPROF_MODEL_MERGE_COMMENTS_H

#include "model/profile.h"

/* A zeroed struct is ready to use, and there is nothing to free. */
struct merge_comments {
    bool has_facts;
    size_t warning_count;
    struct merged_loss {
        uint64_t count;
        char *fact, *warning; /* comments of the sum, or NULL */
    } losses[LEDGER_LOSS_KINDS];
};

/* Call this once the profile's rows are in the sum. */
void merge_comments_add(struct merge_comments *merged, struct profile *sum,
                        const struct profile *profile);

#endif
