/* dwz moves what several debug files have in common, such as most names, to one shared file. */
#ifndef HEAPPROF_SYMBOLS_SHARED_FILE_H
#define HEAPPROF_SYMBOLS_SHARED_FILE_H

#include "symbols/debug_search.h"

/* A zeroed struct is none. */
struct shared_file {
    Elf *elf;
    Dwarf *dwarf;
    struct assembled_dwarf strings; /* in place of `dwarf`, if the file has nothing else */
};

/* Finds the shared file that `dwarf` needs, if it needs one, and tells libdw of it. Returns false,
 * with a warning, if that fails. The caller closes `file` in any case, after `dwarf`. */
bool shared_file_attach(struct shared_file *file, Dwarf *dwarf, const struct debug_origin *origin);
void shared_file_close(struct shared_file *file);

#endif
