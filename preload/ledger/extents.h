/* How a ledger gets more memory: whole extents, and records inside them. Private to the ledger.
 * Lock-free, and safe inside malloc and signal handlers. */
#ifndef HEAPPROF_LEDGER_EXTENTS_H
#define HEAPPROF_LEDGER_EXTENTS_H

#include "ledger/handle.h"

/* Maps the extent unless it is there already. Returns NULL if the cap or the kernel refuses. */
char *extents_require(struct ledger *ledger, unsigned extent);

/* Returns room for a record, zeroed but for its tag, or 0 if the ledger is full. */
ledger_ref extents_allocate(struct ledger *ledger, enum record_kind kind, size_t size);

#endif
