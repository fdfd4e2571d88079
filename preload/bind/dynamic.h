/* The loader's tables in a loaded image: finding them, which is safe anywhere, and changing a word
 * of them, which is only for start-up. */
#ifndef HEAPPROF_BIND_DYNAMIC_H
#define HEAPPROF_BIND_DYNAMIC_H

#include "unwind/image.h"

/* A table that the image lacks is NULL. */
struct dynamic_tables {
    const Elf64_Sym *symbols;
    const char *names;
    const uint32_t *gnu_hash, *old_hash;
    const Elf64_Rela *relocations; /* not those of the PLT */
    size_t relocation_count;
    size_t relative_count; /* so many at the start name no symbol */
};

struct dynamic_tables dynamic_read(const struct image *image);

/* The tables are read-only. An editor makes what it needs writable, and keeps it so for the changes
 * that follow. Start with a zeroed one, and end with dynamic_finish. */
struct dynamic_editor {
    uintptr_t start, size; /* of the pages that are writable for now */
    int protection;        /* to restore */
};

/* These two return false if the system does not allow the change. */
bool dynamic_set_symbol(struct dynamic_editor *editor, const struct image *image,
                        const Elf64_Sym *symbol, uintptr_t value);
/* Changes the word that the loader filled in for this relocation. */
bool dynamic_set_reference(struct dynamic_editor *editor, const struct image *image,
                           const Elf64_Rela *relocation, uintptr_t value);

void dynamic_finish(struct dynamic_editor *editor);

#endif
