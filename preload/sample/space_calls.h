/* Recording the program's calls that map memory or start threads. None is sampled. During a pause
 * nothing new is recorded, but what is recorded already is still followed.
 * Lock-free, and safe inside malloc and signal handlers. errno is left alone. */
#ifndef HEAPPROF_SAMPLE_SPACE_CALLS_H
#define HEAPPROF_SAMPLE_SPACE_CALLS_H

#include "ledger/changes.h"
#include "unwind/unwind.h"

struct call_origin {
    uint64_t ledger_serial;
    ledger_ref stack; /* in that ledger, or 0 if there is none */
    bool is_wanted;   /* false during a pause */
};

/* Call this before the call that it is for, which may replace the unwind tables of its callers. */
struct call_origin space_calls_find_origin(const struct unwind_registers *caller);

/* These fill in the change's time. */

/* For a change that makes something new. It gets its ticket and its stack. Returns false if it has
 * no stack, and so is not recorded. */
bool space_calls_record(struct space_change *change, struct call_origin origin);
/* For a change that can only affect what is recorded already. */
void space_calls_follow(struct space_change *change);
/* For a change that goes on from one that was recorded in the ledger with this number. It is
 * dropped if a signal handler has forked since. */
void space_calls_continue(struct space_change *change, uint64_t ledger_serial);

#endif
