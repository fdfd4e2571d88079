/* Finding a running process's ledger through /proc. */
#ifndef HEAPPROF_TARGET_PROC_LEDGER_H
#define HEAPPROF_TARGET_PROC_LEDGER_H

#include "target/ledger_copy.h"
#include "target/proc.h"

enum proc_outcome { PROC_COPIED, PROC_NOT_PROFILED, PROC_FAILED };

/* Copies a process's ledger from its state file or from `heapprof run`, or else from its memory,
 * which takes more rights. The process gets no signal and is not paused. Anything but PROC_COPIED
 * records an error that names the process. */
enum proc_outcome proc_copy_ledger(pid_t pid, bool with_blocks, struct ledger_copy *copy);
/* The same, by way of a thread that is known to have its memory. Errors call the process "it". */
enum proc_outcome proc_copy_ledger_through(pid_t pid, pid_t thread, bool with_blocks,
                                           struct ledger_copy *copy);

/* Returns the pid itself, or another of its threads if the first has left. */
pid_t proc_live_thread(pid_t pid);

/* Returns whether a path in a memory map is that of one of our libraries. */
bool proc_is_library_path(const char *path);
/* Returns whether a path in a memory map is that of a ledger, the process's own or an ancestor's.
 */
bool proc_is_ledger_path(const char *path);

/* Returns the process that writes to this state file, or 0 if /proc shows none. */
pid_t proc_find_writer(const char *state_file);

#endif
