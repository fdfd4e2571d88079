/* Which library holds an address. The build picks locate_by_loader.c, or locate_by_list.c for glibc
 * before 2.35. Neither takes a lock. Safe inside malloc and signal handlers. */
#ifndef HEAPPROF_UNWIND_LOCATE_H
#define HEAPPROF_UNWIND_LOCATE_H

#include <stdbool.h>
#include <stdint.h>

struct library_location {
    uintptr_t start; /* of its first page, which can be read */
    uintptr_t bias;
    const char *name;
    const struct link_map *entry; /* the loader's record */
};

/* The answer holds while code of that library is on the caller's stack. */
bool locate_library(uintptr_t address, struct library_location *location);

#endif
