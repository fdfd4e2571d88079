/* An attached process's ledger, which lies in memory that we share, and our lease on it.
 *
 * The process samples only while the lease holds. The kernel ends it if we die, since it is on the
 * main thread's list of robust futexes. So only that thread may call the functions that begin and
 * end it. */
#ifndef HEAPPROF_ATTACH_LEASE_H
#define HEAPPROF_ATTACH_LEASE_H

#include "base/resident.h"
#include "supervise/resident_notes.h"

#include <sys/types.h>

#define LEASE_MEMORY_CAP (UINT64_C(1) << 30)
/* Beyond the cap there is room for alignment, and for what threads waste when they race. */
#define LEASE_SHARED_SIZE (2 * LEASE_MEMORY_CAP + LEDGER_EXTENTS * LEDGER_FILE_ALIGNMENT)

/* Set `source.descriptor` to -1 for one that is not open. */
struct lease {
    struct ledger_source source;
    struct ledger_header *header; /* the process can write to it, so nothing there is trusted */
    struct resident_notes notes;
};

/* Makes a descriptor of the thread's ready for a ledger. Errors call the process "it". */
bool lease_open(struct lease *lease, pid_t thread, int descriptor);
void lease_begin(struct lease *lease);
/* Writes what we know of the process into its ledger. */
void lease_note(struct lease *lease, struct resident_reading resident,
                const struct attachment_figures *figures);
void lease_end(struct lease *lease);
/* With `is_unused` the ledger's memory is freed, though the process still has it mapped. */
void lease_close(struct lease *lease, bool is_unused);

#endif
