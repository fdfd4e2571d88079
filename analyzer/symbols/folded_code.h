/* How a profile records that several functions share a location's code, and how a frame says so. */
#ifndef HEAPPROF_SYMBOLS_FOLDED_CODE_H
#define HEAPPROF_SYMBOLS_FOLDED_CODE_H

#include "model/profile.h"
#include "support/keyed.h"

/* For each folded function of one profile, how many others have its code. A zeroed struct knows of
 * none. */
struct folded_counts {
    struct keyed functions;       /* by the profile's pointers to their names */
    VECTOR(unsigned long) others; /* by the number of the function */
};

void folded_code_read_counts(struct folded_counts *counts, const struct profile *profile);
void folded_code_free_counts(struct folded_counts *counts);

/* Records how many other functions have the code of this location, which must have a line. */
void folded_code_record(struct profile *profile, struct location *location, uint32_t others);

/* Returns the name of one of the location's frames, with a remark if the location is folded. */
const char *folded_code_name(const struct folded_counts *counts, const struct profile *profile,
                             const struct location *location, const char *name);

#endif
