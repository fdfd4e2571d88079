/* Room for the frames of one sample. It would not fit on a small stack, and thread-local room would
 * cost every thread, so threads borrow it from a pool.
 * Lock-free, and safe inside malloc and signal handlers. */
#ifndef HEAPPROF_SAMPLE_WORKSPACE_H
#define HEAPPROF_SAMPLE_WORKSPACE_H

#include "unwind/memo.h"

#include <stdatomic.h>

/* Only this many workspaces get a memo. Thousands of threads on a few processors may each be
 * preempted while they hold a workspace, and the further workspaces are used only while that
 * lasts. */
#define WORKSPACE_MOST_MEMOS 64

struct workspace {
    struct workspace *_Atomic next;
    _Atomic uint8_t borrowed;
    uint32_t number;      /* its index in the pool, from 0 */
    struct memo *memo;    /* NULL until a borrower makes one */
    uint64_t memo_ledger; /* the serial number of the ledger that its notes refer to */
    uint64_t recalls;     /* only assertions count these */
    uint64_t frames[];
};

/* `frame_count` must be the same in every call. Returns NULL if there is no memory. */
struct workspace *workspace_borrow(uint32_t frame_count);
void workspace_return(struct workspace *workspace);

#endif
