/* Adding profiles up, row by row.
 *
 * A location's address in a sum depends only on its code, and not on where a process had loaded it
 * or on what else is in the sum. So a row has the same addresses and labels in every sum, and those
 * are what scrapers match rows by. A sum's memory follows its distinct rows, however many profiles
 * go into it. */
#ifndef HEAPPROF_MODEL_MERGE_H
#define HEAPPROF_MODEL_MERGE_H

#include "model/merge_comments.h"

/* A zeroed struct is ready to use. */
struct merge {
    struct profile *sum; /* NULL at first; it may be read between calls */
    struct keyed mappings, locations, samples;
    struct merge_comments comments;
};

/* Adds the first `count` values of each row, each times its factor, in time that follows the size
 * of `profile` alone. The first profile gives the sum its types, facts, header and main program;
 * all must have the same types. Rows of zeros are left out, and so is all that only they use. */
void merge_add(struct merge *merge, const struct profile *profile, const int *factors,
               size_t count);
/* Returns NULL if nothing was added. The caller frees the profile. */
struct profile *merge_finish(struct merge *merge);

/* Returns a number that two mappings share if a sum takes them for one. */
uint64_t merge_mapping_identity(const struct mapping *mapping);

#endif
