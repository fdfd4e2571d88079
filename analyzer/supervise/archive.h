/* Writes profiles of other processes, under the names that the library would give them. */
#ifndef HEAPPROF_SUPERVISE_ARCHIVE_H
#define HEAPPROF_SUPERVISE_ARCHIVE_H

#include "dump/claim.h"
#include "dump/dump_files.h"
#include "target/capture.h"

struct archive {
    char latest[PATH_MAX];
    uint32_t keep; /* how many numbered files of each process; all of them at first */
    struct symbolizer symbolizer;
    VECTOR(struct archived_process) processes;
    size_t added;
    /* This is the profile that has the best claim to the short name so far. */
    byte_vector best;
    struct claim best_claim;
};

/* `out` is a file or a directory, or NULL for the default. Close the archive after a failure too.
 */
bool archive_open(struct archive *archive, const char *out, const struct debug_search *search);
void archive_close(struct archive *archive);

/* Writes the next numbered file of the copy's process. The arguments are capture_profile's. */
bool archive_add(struct archive *archive, const struct ledger_copy *copy, enum dump_reason reason,
                 pid_t pid);
/* Gives the short name to the best profile so far, if there is one. */
bool archive_publish(const struct archive *archive);

#endif
