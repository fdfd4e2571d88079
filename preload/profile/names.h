/* Finds the best file for each module, and from it the function names of a snapshot's frames.
 * Safe inside malloc and signal handlers. */
#ifndef HEAPPROF_PROFILE_NAMES_H
#define HEAPPROF_PROFILE_NAMES_H

#include "profile/snapshot.h"

/* Where the profiled process's files are, seen from this process. */
struct names_view {
    const char *root;      /* goes before each path; "" for our own */
    const char *directory; /* its directory in /proc; NULL if it has ended */
};

/* A file that is not the build that was loaded gives no names. Returns the number of modules for
 * which there was no usable file. */
uint32_t names_resolve(struct snapshot *snapshot, const struct names_view *view);
/* Does that for the frames of one module. Returns false if it has no usable file. */
bool names_resolve_module(const struct snapshot_module *module, const struct names_view *view,
                          struct arena *arena);

/* Room for a build id as text. */
#define NAMES_BUILD_ID_CAPACITY (2 * MODULE_MAX_BUILD_ID + 1)
void names_format_build_id(const struct module_build *build, char *text);

#endif
