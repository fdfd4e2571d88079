/* Handing this process's ledger to `heapprof run`, which then has it however the process ends.
 *
 * That happens as the process begins, before it can give up rights, change its root or start a
 * thread. It waits only while `run` is far behind. Safe inside malloc and signal handlers. */
#ifndef HEAPPROF_RUNTIME_HANDOVER_H
#define HEAPPROF_RUNTIME_HANDOVER_H

#include "ledger/format.h"

#include <stdbool.h>

/* Call this in each new process. Returns whether the process now has its ledger. */
bool handover_begin_process(const struct ledger_identity *identity);

/* Returns whether `run` writes this process's profile, or has ended and wants no more. */
bool handover_spares_exit_dump(void);

/* Call this before a fork. `run` then knows that a child is on its way, even if we end at once. */
void handover_note_fork(void);

/* Call this with the program's path before an exec, and with NULL after one that has failed. */
void handover_note_exec(const char *path);

#endif
