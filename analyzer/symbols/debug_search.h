/* Where debug files may be. What is found there is not yet known to be the right file. */
#ifndef HEAPPROF_SYMBOLS_DEBUG_SEARCH_H
#define HEAPPROF_SYMBOLS_DEBUG_SEARCH_H

#include "model/profile.h"
#include "symbols/sections.h"

#define DEBUG_SEARCH_SYSTEM_DIRECTORY "/usr/lib/debug"

typedef VECTOR(const char *) path_vector;

struct debug_search {
    VECTOR(const char *) directories; /* looked in before /usr/lib/debug */
    const char *sysroot;              /* goes before the profile's paths, or is NULL */
};

/* A debug file that refers to further files. */
struct debug_origin {
    const struct debug_search *search;
    const struct mapping *mapping;
    const char *path; /* where the debug file was found */
};

/* Adds the places to look for a file that the origin knows as `recorded`. The paths are temporary
 * strings, and the caller frees the vector's items. */
void debug_search_add_places(const struct debug_origin *origin, const char *recorded,
                             path_vector *places);

/* These return a temporary string. The first two give "" for what is no build id, and the third
 * gives a path that ends in a slash, or "". */
const char *debug_search_spell_id(struct slice id);
const char *debug_search_path_by_id(const char *directory, const char *id);
const char *debug_search_directory_of(const char *path);

/* Returns the path of debuginfod's copy of the debug file with this build id, or "". `subject` is
 * what the user is told that we wait for. */
const char *debug_search_download(const char *id, const char *subject);

/* Prints a warning, unless this process has lately printed the same one. */
void debug_search_warn(const char *format, ...) PRINTF_LIKE(1, 2);

#endif
