/* The program and libraries of another process, as its loader lists them. All is read from its
 * memory, so files that were since deleted or replaced do not matter. Nothing there is trusted. */
#ifndef HEAPPROF_TARGET_LINK_MAP_H
#define HEAPPROF_TARGET_LINK_MAP_H

#include "support/memory.h"

#include <elf.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct loaded_object {
    const char *path; /* a temporary string, which is empty for the program */
    uint64_t bias, dynamic_section;
};

typedef VECTOR(struct loaded_object) loaded_object_vector;

/* Returns an entry of the auxiliary vector, or 0 if it is absent or may not be read. */
uint64_t link_map_auxiliary_value(pid_t pid, uint64_t type);

/* Lists the objects in the order in which the loader searches them, or none if the process has no
 * loader. `memory` is its mem file. The caller frees the items. */
loaded_object_vector link_map_read(pid_t pid, int memory);

/* Returns the address of a symbol that the object exports, or 0. */
uint64_t link_map_find_symbol(int memory, const struct loaded_object *object, const char *name);
/* Gives the whole entry, which is not trusted either. */
bool link_map_find_entry(int memory, const struct loaded_object *object, const char *name,
                         Elf64_Sym *symbol);

#endif
