/* One account for a running process and its descendants. */
#ifndef HEAPPROF_SCAN_ACCOUNT_RUNNING_H
#define HEAPPROF_SCAN_ACCOUNT_RUNNING_H

#include "scan/scan.h"

/* An account needs about this share of the copy's size for its own work. */
#define ACCOUNT_WORKING_MEMORY 0.05

/* Returns the first process's profile, with the account of them all, or NULL on failure.
 * Descendants without the library count only with `takes_all`. The caller frees the profile. */
struct profile *account_running(pid_t root, bool takes_all, const struct still_limits *limits,
                                const struct debug_search *search);

#endif
