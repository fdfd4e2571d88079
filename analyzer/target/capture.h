/* From a copy of a ledger to a profile with names and source lines. */
#ifndef HEAPPROF_TARGET_CAPTURE_H
#define HEAPPROF_TARGET_CAPTURE_H

#include "symbols/symbolizer.h"
#include "target/proc.h"

struct occasion {
    const char *reason; /* if the process is running; otherwise the profile says how it ended */
    pid_t pid;          /* through which its files are reached; 0 to look for them here */
};

/* NULL on failure. The caller frees the profile. */
struct profile *capture_profile(const struct ledger_copy *copy, const struct occasion *occasion,
                                struct symbolizer *symbolizer);

#endif
