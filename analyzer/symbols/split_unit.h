/* With -gsplit-dwarf a program keeps only a skeleton of each unit: its addresses and lines. The
 * entries, which tell what was inlined where, are in a .dwo or .dwp file. */
#ifndef HEAPPROF_SYMBOLS_SPLIT_UNIT_H
#define HEAPPROF_SYMBOLS_SPLIT_UNIT_H

#include "symbols/debug_search.h"

struct split_package {
    Elf *elf;
    char *path;
    char *trouble; /* why it cannot be read, or NULL */
};

/* The .dwp files of one program or library. In a zeroed struct they are yet to be looked for. */
struct split_packages {
    bool sought, asked_server;
    VECTOR(struct split_package) files;
};

/* A zeroed struct is none. */
struct split_unit {
    Dwarf_Die entries;
    uint64_t base; /* to be added to every address in the entries */
    Elf *own_file; /* NULL if it is in a package */
    uint64_t *addresses;
    struct assembled_dwarf assembled;
};

bool split_unit_is_skeleton(Dwarf_Die *unit);

/* After a failure the error names the file, the cause and the next step. */
bool split_unit_open(struct split_unit *unit, Dwarf_Die *skeleton, struct split_packages *packages,
                     const struct debug_origin *origin);
void split_unit_close(struct split_unit *unit);
/* Close the units first. */
void split_unit_close_packages(struct split_packages *packages);

#endif
