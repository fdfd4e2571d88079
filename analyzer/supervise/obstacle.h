/* What keeps a leak check from a process that is held at its end. Each function takes the thread
 * that is held. A cause is a sentence about "it", with the cure. */
#ifndef HEAPPROF_SUPERVISE_OBSTACLE_H
#define HEAPPROF_SUPERVISE_OBSTACLE_H

#include <stdbool.h>
#include <sys/types.h>

/* Returns a cause that shows without a copy of the process, or NULL. */
const char *obstacle_find(pid_t held);
/* Returns why the process does not have the library. */
const char *obstacle_explain_absence(pid_t held);
/* For a process whose ledger cannot be found, returns whether it ended before its program began.
 * It has then allocated nothing. */
bool obstacle_has_ended_in_loader(pid_t held);

#endif
