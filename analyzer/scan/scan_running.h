/* Scanning a running process and its profiled descendants, one after another. */
#ifndef HEAPPROF_SCAN_SCAN_RUNNING_H
#define HEAPPROF_SCAN_SCAN_RUNNING_H

#include "scan/scan.h"
#include "target/proc.h"

struct running_scans {
    VECTOR(struct profile *) profiles; /* the caller frees them and the items */
    size_t failures;                   /* processes that are running and have no profile here */
};

/* A process without the library is chosen only if it is `root` and no descendant has it. The caller
 * frees the items. */
pid_vector scan_running_choose(pid_t root);

/* The pauses of one process so far. */
struct pauses {
    int count;
    uint64_t length;
};

/* Counts the copy's pause, and returns whether there is time for another. */
bool scan_running_may_retry(struct pauses *pauses, const struct still *still,
                            const struct still_limits *limits);

/* Each failure is printed, unless it is the only outcome: then it is recorded. */
struct running_scans scan_running(pid_t root, const struct still_limits *limits,
                                  const struct debug_search *search);

#endif
