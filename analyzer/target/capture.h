/* From a copy of a ledger to a profile with names and source lines. */
#ifndef HEAPPROF_TARGET_CAPTURE_H
#define HEAPPROF_TARGET_CAPTURE_H

#include "symbols/symbolizer.h"
#include "target/proc_ledger.h"

/* `reason` applies if the process is running; otherwise the profile says how it ended. The
 * process's files are reached through `pid`, or looked for on this machine if that is 0. Returns
 * NULL on failure. The caller frees the profile. */
struct profile *capture_profile(const struct ledger_copy *copy, enum dump_reason reason, pid_t pid,
                                struct symbolizer *symbolizer);

/* Returns what goes before a process's paths, as a temporary string. `directory` is its own in
 * /proc.
 */
const char *capture_root_of_files(const char *directory);

/* A symbolizer remembers which files it has not found. This has it look again if a download has
 * arrived since the last call with this count, which starts at 0. */
void capture_use_downloads(struct symbolizer *symbolizer, size_t *downloads_seen);

#endif
