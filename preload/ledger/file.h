/* Extents that lie in a state file, so that they outlive the process. Private to the ledger.
 * Lock-free, and safe inside malloc and signal handlers.
 *
 * No descriptor is kept. The first extent's mapping holds a lock on the file, so a reader can tell
 * whether the writer is still there. */
#ifndef HEAPPROF_LEDGER_FILE_H
#define HEAPPROF_LEDGER_FILE_H

#include "ledger/handle.h"

/* Returns NULL if the extent has to be private memory instead, and logs the first such failure. */
char *file_map_extent(struct ledger *ledger, unsigned extent);

#endif
