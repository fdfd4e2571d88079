/* What /proc says of other processes. */
#ifndef HEAPPROF_TARGET_PROC_H
#define HEAPPROF_TARGET_PROC_H

#include "base/resident.h"
#include "support/memory.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct proc_status {
    pid_t parent;
    pid_t own_pid; /* as the process knows it, inside its container */
    uint64_t resident_bytes, anonymous_bytes, mapped_bytes;
    char command[16];
    struct resident_reading resident; /* without its time */
};

/* Returns false if the process has ended. A zombie counts as ended. */
bool proc_read_status(pid_t pid, struct proc_status *status);

typedef VECTOR(pid_t) pid_vector;

/* Adds the descendants of the processes that are in `pids`. */
void proc_add_descendants(pid_vector *pids);
/* Returns the children of one thread, zombies too. That is much quicker than a search, but has only
 * the first thousand or so, and none on some kernels. */
pid_vector proc_children(pid_t pid, pid_t thread);

/* The caller frees the items. */
pid_vector proc_threads(pid_t pid);
/* Returns the threads that are running or ready to. The caller frees the items. */
pid_vector proc_running_threads(pid_t pid);

/* `top -H` shows the ids of threads. Returns the process that has this one, or the same id. */
pid_t proc_of_thread(pid_t id);

/* `heapprof run` has a child of this name beside its program. */
#define PROC_WITNESS_NAME "signal-witness"

/* Returns the program's pid if this is the pid of `heapprof run`, and otherwise the same pid. */
pid_t proc_look_through_run(pid_t pid);

/* Returns the processes that have this pid inside their own containers. The caller frees the items.
 */
pid_vector proc_find_by_own_pid(pid_t own_pid);

/* Returns false unless `text` is a process id. */
bool proc_parse_pid(const char *text, pid_t *pid);

#endif
