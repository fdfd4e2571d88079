/* What mmap, munmap, mremap and mprotect do to the recorded pieces of the program's mappings.
 * Private to the ledger, and only for the thread that is applying changes. */
#ifndef HEAPPROF_LEDGER_PIECES_H
#define HEAPPROF_LEDGER_PIECES_H

#include "ledger/handle.h"

void pieces_apply(struct ledger *ledger, const struct space_change *change);

#endif
