/* The distinct comments of some profiles, other than facts and the hint for pprof. The library's
 * warnings are among them.
 */
#ifndef HEAPPROF_ANALYSIS_REMARKS_H
#define HEAPPROF_ANALYSIS_REMARKS_H

#include "model/profile.h"

/* A zeroed struct has none. */
struct remarks {
    VECTOR(const char *) texts; /* not printable */
    size_t left_out;
    struct string_pool known;
};

void remarks_add(struct remarks *remarks, const struct profile *profile);
void remarks_free(struct remarks *remarks);

#endif
