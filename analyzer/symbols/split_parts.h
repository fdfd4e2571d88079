/* Where one unit's data lies in a .dwo file, or in a .dwp file, which is a package of many. */
#ifndef HEAPPROF_SYMBOLS_SPLIT_PARTS_H
#define HEAPPROF_SYMBOLS_SPLIT_PARTS_H

#include "symbols/sections.h"

struct split_parts {
    struct slice entries, abbreviations, strings, string_offsets, range_lists;
};

/* Returns false if the file cannot have the unit with this id. A .dwo file has no index, so there
 * the caller has yet to check the id. The file's sections must have been inflated. */
bool split_parts_find(Elf *elf, uint64_t id, struct split_parts *parts);

#endif
