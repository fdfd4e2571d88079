/* The work of the pause in which a process is attached to: loading the library unless it is there,
 * having it make a ledger, and putting the hooks in. */
#ifndef HEAPPROF_ATTACH_LOADING_H
#define HEAPPROF_ATTACH_LOADING_H

#include "attach/cargo.h"
#include "attach/hooks.h"
#include "attach/lease.h"

/* While we search for a safe moment, the process runs this many times as long as it is paused. */
#define LOADING_REST_FOR_EACH_PAUSE 4

struct sampling {
    uint32_t rate;
    enum python_mode python;
};

struct loading {
    struct subject *subject;
    const struct cargo *cargo;
    const struct hooks *hooks;
    struct lease *lease;
    struct sampling sampling;
    unsigned attempt; /* a later one first waits longer for a running thread to be safe */
    /* These are results. */
    uint64_t paused; /* nanoseconds for which threads stood still */
    uint64_t last_pause;
    bool may_retry;  /* the error is about this moment only */
    bool has_ledger; /* so after a failure there is something to take out */
};

/* Errors call the process "it". */
bool loading_run(struct loading *loading);

#endif
