/* Following each thread from its beginning until it is joined, or has both ended and been detached.
 * Private to the ledger, and only for the thread that is applying changes. */
#ifndef HEAPPROF_LEDGER_THREADS_H
#define HEAPPROF_LEDGER_THREADS_H

#include "ledger/handle.h"

void threads_apply(struct ledger *ledger, const struct space_change *change);

#endif
