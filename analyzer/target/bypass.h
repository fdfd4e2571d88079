/* Why a running process's allocations do not reach the library. The results are temporary
 * strings. */
#ifndef HEAPPROF_TARGET_BYPASS_H
#define HEAPPROF_TARGET_BYPASS_H

#include "target/ledger_copy.h"

#include <sys/types.h>

/* For a process that does not have the library, says what would make it load it. */
const char *bypass_explain_absence(pid_t pid);

/* For a process that has the library, says why this copy of its ledger is empty. Returns NULL if
 * it is not empty, or if nothing is known to keep allocations from the library. */
const char *bypass_explain_emptiness(pid_t pid, const struct ledger_copy *copy);

#endif
