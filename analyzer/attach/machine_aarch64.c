/* Attaching rewrites a process's code while it runs, and an emulator cannot test that. */
#include "attach/attachment.h"
#include "support/error.h"

struct attachment *attachment_begin(pid_t pid, struct sampling sampling, const sigset_t *stops) {
    (void)pid, (void)sampling, (void)stops;
    error_record("it is not profiled, and attaching works only on x86-64. "
                 "Start it with heapprof run instead.");
    return NULL;
}

/* Without an attachment, nothing can call the rest. */

bool attachment_look(struct attachment *attachment) {
    return attachment != NULL;
}

bool attachment_copy_ledger(struct attachment *attachment, struct ledger_copy *copy) {
    (void)copy;
    return attachment != NULL;
}

uint64_t attachment_pause(const struct attachment *attachment) {
    (void)attachment;
    return 0;
}

bool attachment_end(struct attachment *attachment) {
    return attachment != NULL;
}
