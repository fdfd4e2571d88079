/* `run` keeps the history of each process's resident set from outside, in that process's ledger. So
 * it takes no samples, the process makes no system call for it, and its own dumps have it too. */
#ifndef HEAPPROF_SUPERVISE_RESIDENT_NOTES_H
#define HEAPPROF_SUPERVISE_RESIDENT_NOTES_H

#include "base/resident.h"
#include "target/ledger_source.h"

/* A zeroed struct is ready to use. */
struct resident_notes {
    bool has_looked; /* at the ledger's header, for the next two */
    uint64_t clock_origin;
    uint64_t log_position; /* 0 if the ledger has no log that we can write to */
    uint64_t next_time;    /* milliseconds since the process began */
};

/* Gives a fresh reading its time, and writes it to the ledger if it is the first of its bin. */
void resident_notes_add(struct resident_notes *notes, const struct ledger_source *source,
                        struct resident_reading *reading);

#endif
