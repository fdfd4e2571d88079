/* Finding the file that describes a mapping. A file of another build is reported and never used. */
#ifndef HEAPPROF_SYMBOLS_DEBUG_FILE_H
#define HEAPPROF_SYMBOLS_DEBUG_FILE_H

#include "symbols/debug_search.h"
#include "symbols/elf_guard.h"

struct debug_file {
    Elf *elf; /* NULL if there is none */
    char *path;
    bool has_dwarf; /* that can be read */
};

/* Returns the best file that there is: one with DWARF, or else one with a symbol table. A mapping
 * without a build id matches only its own path, and only if that file has not changed since the
 * calendar time `loaded`. */
struct debug_file debug_file_find(const struct debug_search *search, const struct mapping *mapping,
                                  int64_t loaded);
void debug_file_close(struct debug_file *file);

/* Returns the build id as a temporary string, which is empty if the file has none. */
const char *debug_file_build_id(Elf *elf);

#endif
