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
    size_t downloads_seen;
    VECTOR(struct archived_process) processes;
    size_t added;
    /* This is the profile that has the best claim to the short name so far. */
    byte_vector best;
    struct claim best_claim;
    char best_numbered[PATH_MAX]; /* its numbered file, or empty */
    uint64_t opened;              /* calendar nanoseconds */
    bool has_published;
    bool has_library_dump; /* under the short name; such a dump has no source lines */
};

/* `out` is a file or a directory, or NULL for the default. Close the archive after a failure too.
 */
bool archive_open(struct archive *archive, const char *out, const struct debug_search *search);
void archive_close(struct archive *archive);

/* Writes the profile, which is made from the copy, as the next numbered file of its process. */
bool archive_add(struct archive *archive, const struct ledger_copy *copy,
                 const struct profile *profile);
/* Gives the short name to the best profile so far, if there is one. A dump with a better claim, by
 * a process that has started since the archive was opened, keeps it. */
bool archive_publish(struct archive *archive);
/* Adds the source lines that can be found now to the profile that has the short name. */
bool archive_add_lines(struct archive *archive);

#endif
