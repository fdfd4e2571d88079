/* What dumps are called. Safe inside malloc and signal handlers. Buffers are of PATH_MAX bytes. */
#ifndef HEAPPROF_DUMP_DUMP_FILES_H
#define HEAPPROF_DUMP_DUMP_FILES_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#define DUMP_PATH_DEFAULT "heap.pb.gz"

/* The absolute path of the latest dump, from a file or a directory as the user wrote it. False if
 * that is a device or the like, or too long to take a number. */
bool dump_path_resolve(char *latest, const char *text);
void dump_path_numbered(char *path, const char *latest, uint32_t pid, uint32_t number);

#endif
