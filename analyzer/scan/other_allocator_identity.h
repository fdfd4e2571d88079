/* Which allocator serves a process's malloc, if that is not glibc's. */
#ifndef HEAPPROF_SCAN_OTHER_ALLOCATOR_IDENTITY_H
#define HEAPPROF_SCAN_OTHER_ALLOCATOR_IDENTITY_H

#include "ledger/allocator_note.h"
#include "target/still.h"

struct other_allocator {
    const char *name; /* NULL for glibc's, also behind a wrapper */
    bool is_known;
    const struct allocator_note *note; /* in the copy, and not to be trusted; NULL if it has none */
};

struct other_allocator other_allocator_identify(const struct still *still);
/* Returns the library's note in the copy, or NULL. */
const struct allocator_note *other_allocator_find_note(const struct still *still);

#endif
