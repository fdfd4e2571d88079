/* Scanning a running process and its profiled descendants, one after another. */
#ifndef HEAPPROF_SCAN_SCAN_RUNNING_H
#define HEAPPROF_SCAN_SCAN_RUNNING_H

#include "scan/scan.h"

struct running_scans {
    VECTOR(struct profile *) profiles; /* the caller frees them and the items */
    size_t failures;                   /* processes that are running and have no profile here */
};

/* A process without the library is scanned only if it is `root` and no descendant has it. Each
 * failure is printed, unless it is the only outcome: then it is recorded. */
struct running_scans scan_running(pid_t root, const struct still_limits *limits,
                                  const struct debug_search *search);

#endif
