/* Whether a program calls its allocator by names that the library does not wrap, such as mi_malloc.
 * The ledger then lacks blocks that hold others, and has blocks that were freed. */
#ifndef HEAPPROF_SCAN_OTHER_ALLOCATOR_CALLS_H
#define HEAPPROF_SCAN_OTHER_ALLOCATOR_CALLS_H

#include "scan/other_allocator_identity.h"

/* Returns a clause in a temporary string, or NULL if there is no sign of such calls. The allocator
 * must have a note. */
const char *other_allocator_explain_direct_calls(const struct still *still,
                                                 struct other_allocator allocator);

#endif
