/* What dumps are called, and how a file takes its name only once it is whole. The library and the
 * command both write their dumps through this.
 *
 * Safe inside malloc and signal handlers, but it needs 12 KiB of stack. Buffers for paths have
 * PATH_MAX bytes, and failures are returned as a negative errno. */
#ifndef HEAPPROF_DUMP_DUMP_FILES_H
#define HEAPPROF_DUMP_DUMP_FILES_H

#include <limits.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define DUMP_FILES_DEFAULT "heap.pb.gz"
#define DUMP_FILES_KEEP_ALL UINT32_MAX

struct dump_contents {
    const void *bytes;
    size_t size;
    bool may_make_directories; /* those that the path names and that are missing */
};

/* The numbered dumps of one process. The counters only hand out numbers, so they are relaxed. */
struct dump_series {
    const char *latest; /* from dump_files_resolve */
    uint32_t pid;
    uint32_t keep; /* at least 1 */
    /* The numbers that are on disk. It needs room for `keep` or `written` + 1, whichever is less,
     * unless all are kept. */
    _Atomic uint32_t *kept;
    _Atomic uint32_t last_number, written;
};

/* Works out the absolute path of the latest dump, from a file or a directory as the user wrote it.
 * Returns false if that is a device or the like, or is too long to take a number. */
bool dump_files_resolve(char *latest, const char *text);

/* Writes a file with the next free number, and removes the oldest one if too many are kept. `path`
 * gets the name of the file that was written, or of the one that could not be. */
int dump_files_add(struct dump_series *series, struct dump_contents contents, char *path);

/* Writes the file at `path`. Fails with -EEXIST if anything is there. */
int dump_files_create(const char *path, struct dump_contents contents);

/* Writes the file at `path`. Fails with -EISDIR or -EINVAL if something other than a regular file
 * is there. */
int dump_files_replace(const char *path, struct dump_contents contents);

#endif
