/* From a copy of a ledger to a profile with names and source lines. */
#ifndef HEAPPROF_TARGET_CAPTURE_H
#define HEAPPROF_TARGET_CAPTURE_H

#include "symbols/symbolizer.h"
#include "target/proc.h"

/* `reason` applies if the process is running; otherwise the profile says how it ended. The
 * process's files are reached through `pid`, or looked for on this machine if that is 0. Returns
 * NULL on failure. The caller frees the profile. */
struct profile *capture_profile(const struct ledger_copy *copy, enum dump_reason reason, pid_t pid,
                                struct symbolizer *symbolizer);

/* Has the symbolizer look for each file anew. */
void capture_forget_files(struct symbolizer *symbolizer);

#endif
