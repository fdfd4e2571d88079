/* One process that we have attached to. Only the main thread may call these. The build picks
 * attachment.c, or machine_<processor>.c where there is no attaching. */
#ifndef HEAPPROF_ATTACH_ATTACHMENT_H
#define HEAPPROF_ATTACH_ATTACHMENT_H

#include "attach/loading.h"
#include "target/ledger_copy.h"

#include <signal.h>

/* Gives up the search for a safe moment once one of `stops` is pending. Returns NULL on failure,
 * with an error that calls the process "it". */
struct attachment *attachment_begin(pid_t pid, struct sampling sampling, const sigset_t *stops);

/* Notes the process's size in its ledger. Call it now and then. Returns false once the process has
 * ended or gone on to another program. */
bool attachment_look(struct attachment *attachment);
/* This works after the process has ended too. */
bool attachment_copy_ledger(struct attachment *attachment, struct ledger_copy *copy);
/* Returns the nanoseconds for which attaching has paused the process. */
uint64_t attachment_pause(const struct attachment *attachment);

/* Frees the attachment. A failure leaves hooks that sample nothing. */
bool attachment_end(struct attachment *attachment);

#endif
