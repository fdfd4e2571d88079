/* Adding profiles up, row by row. */
#ifndef HEAPPROF_MODEL_MERGE_H
#define HEAPPROF_MODEL_MERGE_H

#include "model/profile.h"
#include "support/keyed.h"

/* A zeroed struct is ready to use. */
struct merge {
    struct profile *sum;
    struct keyed mappings, locations, samples;
};

/* Adds the first `count` values of each row, each times its factor. The first profile gives the sum
 * its types, comments and header; all must have the same types. Rows of zeros are left out. */
void merge_add(struct merge *merge, const struct profile *profile, const int *factors,
               size_t count);
/* Returns NULL if nothing was added. The caller frees the profile. */
struct profile *merge_finish(struct merge *merge);

#endif
