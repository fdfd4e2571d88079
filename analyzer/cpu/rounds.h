/* A recording's regular looks at every thread, through /proc. They count context switches, and
 * sample the threads that perf events do not. */
#ifndef HEAPPROF_CPU_ROUNDS_H
#define HEAPPROF_CPU_ROUNDS_H

#include "cpu/recording.h"

/* Notes what the threads have used so far, so that it does not count. */
void rounds_take_baseline(struct recording *recording);
/* Looks at every thread, and sets the time of the next look. The last round stops no thread. */
void rounds_make(struct recording *recording, bool is_last);

#endif
