/* Finding the file that describes a mapping. A file of another build is reported and never used. */
#ifndef HEAPPROF_SYMBOLS_DEBUG_FILE_H
#define HEAPPROF_SYMBOLS_DEBUG_FILE_H

#include "model/profile.h"

#include <libelf.h>

struct debug_search {
    VECTOR(const char *) directories; /* looked in before /usr/lib/debug */
    const char *sysroot;              /* goes before the profile's paths, or is NULL */
};

struct debug_file {
    Elf *elf; /* NULL if there is none */
    int descriptor;
    bool has_dwarf;
};

/* Returns the best file that there is: one with DWARF, or else one with a symbol table. A mapping
 * without a build id matches only its own path, and only if that file has not changed since the
 * calendar time `loaded`. */
struct debug_file debug_file_find(const struct debug_search *search, const struct mapping *mapping,
                                  int64_t loaded);
void debug_file_close(struct debug_file *file);

#endif
