/* What one sample leaves for the next. It would not fit on a small stack, and thread-local room
 * would cost every thread, so threads borrow it from a pool, and each gets the same one again if it
 * can. Lock-free, and safe inside malloc and signal handlers. */
#ifndef HEAPPROF_SAMPLE_WORKSPACE_H
#define HEAPPROF_SAMPLE_WORKSPACE_H

#include "ledger/format.h"
#include "python/stacks.h"
#include "unwind/last_stack.h"

#define WORKSPACE_RECENT_BITS 7

struct recent_site {
    uint64_t key; /* the stack, the thread's name, the kind and the size class */
    uint32_t rate;
    ledger_ref site;
};

struct workspace {
    struct workspace *_Atomic next;
    _Atomic uint8_t borrowed;
    uint32_t number;        /* its index in the pool, from 0 */
    uint64_t ledger_serial; /* of the ledger that the references are into */
    struct last_stack last;
    struct python_room *python;
    struct recent_site recent_sites[1 << WORKSPACE_RECENT_BITS];
    /* The stack of each number of outer frames, from 0 up to the last stack's `kept_count`. */
    ledger_ref stacks[];
};

/* `depth` must be the same in every call. Returns NULL if there is no memory. */
struct workspace *workspace_borrow(uint32_t depth);
void workspace_return(struct workspace *workspace);

#endif
