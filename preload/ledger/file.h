/* Extents that outlive the process: in a state file, or in shared memory with the same layout.
 * Private to the ledger. Lock-free, and safe inside malloc and signal handlers.
 *
 * No descriptor is kept. The mapping of a state file's first extent holds a lock on the file, so on
 * most file systems a reader can tell by it whether the writer is still there. */
#ifndef HEAPPROF_LEDGER_FILE_H
#define HEAPPROF_LEDGER_FILE_H

#include "ledger/handle.h"

/* Returns NULL if the extent has to be private memory instead, and logs the first such failure. */
char *file_map_extent(struct ledger *ledger, unsigned extent);

/* These two do nothing unless the ledger has a state file. */
void file_take_name(struct ledger *ledger);
void file_remove(const struct ledger *ledger);

#endif
