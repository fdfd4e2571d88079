/* Running a program while a recording of its time is made. */
#ifndef HEAPPROF_SUPERVISE_TIMED_RUN_H
#define HEAPPROF_SUPERVISE_TIMED_RUN_H

#include "cpu/recording.h"
#include "model/profile.h"

/* Records for `duration` at most, and waits for the program to end. Returns NULL on failure. Sets
 * `status` to the program's exit status, once an attempt has been made to start it. Signals stay
 * blocked. Standard output then leads to stderr, unless `keeps_output` is set. */
struct profile *timed_run(const char *const *command, const struct recording_plan *plan,
                          uint64_t duration, bool keeps_output, int *status);

#endif
