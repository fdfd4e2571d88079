/* The state files in a directory. */
#ifndef HEAPPROF_TARGET_STATE_DIRECTORY_H
#define HEAPPROF_TARGET_STATE_DIRECTORY_H

#include <stdbool.h>

/* Calls `visit` with the path of each one, in the order of their process ids. */
bool state_directory_visit(const char *directory, void (*visit)(const char *path, void *context),
                           void *context);

#endif
