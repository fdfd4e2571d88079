/* Writing profiles of processes under the names that the library would give them. Between calls it
 * holds no names, so it outlasts names_forget. */
#ifndef HEAPPROF_SUPERVISE_ARCHIVE_H
#define HEAPPROF_SUPERVISE_ARCHIVE_H

#include "dump/dump_files.h"
#include "target/capture.h"

struct archive {
    char latest[PATH_MAX];
    uint64_t keep; /* numbered files of each process */
    struct symbolizer symbolizer;
    VECTOR(struct archived_process) processes;
    size_t files;
    /* The newest profile of the process that has allocated most. */
    byte_vector best;
    uint64_t best_bytes;
};

/* `out` is a file or a directory, or NULL for the usual. Close the archive after a failure too. */
bool archive_open(struct archive *archive, const char *out, const struct debug_search *search);
void archive_close(struct archive *archive);

/* Writes the next numbered file of the copy's process. */
bool archive_add(struct archive *archive, const struct ledger_copy *copy,
                 const struct occasion *occasion);
/* Gives the short name to the best so far, if there is one. */
bool archive_publish(const struct archive *archive);

/* Calls `visit` with the path of each state file in the directory. */
bool archive_visit_states(const char *directory, void (*visit)(const char *path, void *context),
                          void *context);

#endif
