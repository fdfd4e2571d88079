/* Which loaded image exports a function. Unlike dlsym, this takes no lock, allocates nothing and
 * leaves dlerror alone. Safe inside malloc and signal handlers, unless it says otherwise. */
#ifndef HEAPPROF_BIND_EXPORTS_H
#define HEAPPROF_BIND_EXPORTS_H

#include "bind/dynamic.h"

struct export {
    void *address; /* NULL if there is none */
    const struct image *image;
};

const Elf64_Sym *exports_find_symbol(const struct dynamic_tables *tables, const char *name);
const Elf64_Sym *exports_find_variable(const struct dynamic_tables *tables, const char *name);
void *exports_find_in(const struct image *image, const char *name);

/* These two find the first definition among the images that came with the program. One looks in
 * those that the loader searches before ours, and the other in those after ours. */
struct export exports_find_ahead(const char *name);
struct export exports_find_behind(const char *name);

/* Looks in every image but ours, including dlopen's private ones. This takes the loader's lock. */
void *exports_find_anywhere(const char *name);

/* Returns NULL before image_start. */
const struct image *exports_libc(void);

#endif
