/* Recording the program's calls that map memory or start threads. None is sampled. During a pause
 * nothing new is recorded, but what is recorded already is still followed.
 * Lock-free, and safe inside malloc and signal handlers. errno is left alone. */
#ifndef HEAPPROF_SAMPLE_SPACE_CALLS_H
#define HEAPPROF_SAMPLE_SPACE_CALLS_H

#include "ledger/changes.h"
#include "unwind/unwind.h"

/* These fill in the change's time. */

/* For a change that makes something new. It gets its ticket and the stack of `caller`. Returns the
 * serial number of the ledger that has this stack, or 0 if none has. */
uint64_t space_calls_record(struct space_change *change, const struct unwind_registers *caller);
/* For a change that can only affect what is recorded already. */
void space_calls_follow(struct space_change *change);
/* For a change that goes on from one for which space_calls_record gave this number. It is dropped
 * if a signal handler has forked since. */
void space_calls_continue(struct space_change *change, uint64_t ledger_serial);

#endif
