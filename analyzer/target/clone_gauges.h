/* Asking jemalloc or tcmalloc for its gauges in a clone. They are then of the same instant as the
 * still copy, even in a process that is idle or lacks the library. */
#ifndef HEAPPROF_TARGET_CLONE_GAUGES_H
#define HEAPPROF_TARGET_CLONE_GAUGES_H

#include "target/clone.h"

/* Returns whether this thread's process has an allocator that could be asked. It needs no pause. */
bool clone_gauges_can_be_had(pid_t thread);

/* Replaces the copy's gauges if the allocator answers. Call it on the pause's tracer, as the last
 * thing that is done with the clone. */
void clone_gauges_read(const struct clone *clone, struct still *still);

#endif
