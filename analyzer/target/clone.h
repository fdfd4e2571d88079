/* Having a paused process clone itself, so that its memory can be read after it has gone on. This
 * takes x86-64 and Linux 5.13. Only the pause's tracer may call these, but for the first and last.
 */
#ifndef HEAPPROF_TARGET_CLONE_H
#define HEAPPROF_TARGET_CLONE_H

#include "target/pause.h"
#include "target/still.h"

struct clone {
    pid_t pid;    /* it is held until the tracer ends, and then ends too */
    pid_t reaper; /* a thread of the process that waits for that, or 0 */
};

/* Returns false if it is plain, without a pause, that this thread cannot make a clone. */
bool clone_may_be_possible(pid_t thread);

/* The copy must have its regions and threads. After a failure, which records no error, the process
 * is unharmed, but may no longer be still. */
bool clone_make(struct clone *clone, struct pause *pause, const struct still *still);
/* Returns false if something has killed the clone. */
bool clone_is_alive(const struct clone *clone);

/* Waits a while for the clone and the reaper to vanish, once the tracer has ended. */
void clone_await_end(const struct clone *clone, pid_t process);

#endif
