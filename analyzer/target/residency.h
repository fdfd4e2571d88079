/* Which of a process's pages are resident. Reading that changes nothing in the process. */
#ifndef HEAPPROF_TARGET_RESIDENCY_H
#define HEAPPROF_TARGET_RESIDENCY_H

#include "target/still.h"

/* Fills in `pages` and `resident_share` of a copy that has its regions. Errors call the process
 * "it". */
bool residency_read(struct still *still);

#endif
