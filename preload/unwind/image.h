/* A program or shared library as it lies in memory, and finding the one that holds an address.
 * Lock-free, and safe inside malloc and signal handlers, once image_start has returned. */
#ifndef HEAPPROF_UNWIND_IMAGE_H
#define HEAPPROF_UNWIND_IMAGE_H

#include "base/module.h"

#include <link.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct image {
    uintptr_t start, size;
    uintptr_t bias;
    const Elf64_Phdr *headers;
    size_t header_count;
    const char *name; /* the loader's, which is empty for the main program */
    bool ours;
    const struct module *_Atomic module; /* NULL until registry_identify has been asked */
};

/* Lists the images that came with the program, which are never unloaded. Call it before the first
 * dlopen can finish; it takes the loader's lock. An image that finds no room counts as
 * transient. */
void image_start(void);

/* Drops the images that dlopen may have added. Call it if a dlopen may have come before image_start
 * after all. */
void image_keep_only_certain(void);

/* Call it after that, in a library that dlopen has added and that is never unloaded. */
void image_add_ours(void);
/* Returns how many of the loader's first entries are permanent. */
size_t image_leading_count(void);

/* Returns the permanent images, in the order in which the loader searches them. The main program is
 * first. */
struct image *image_permanent_list(size_t *count);
struct image *image_find_permanent(uintptr_t address);
/* Returns our own library, or NULL if it is not among the permanent images. */
const struct image *image_find_ours(void);

/* Looks among the images that dlopen has added. The answer holds while code of theirs is on the
 * caller's stack. */
bool image_find_transient(uintptr_t address, struct image *image);

/* Returns where in a link_map the loader keeps its pointer to the program headers, or 0 if that
 * cannot be told. */
size_t image_headers_field(void);

void image_describe(const struct dl_phdr_info *loaded, struct image *image);
const Elf64_Phdr *image_header(const struct image *image, uint32_t type);
/* Returns how many bytes from `address` on lie in one readable segment that has all of `flags`. */
size_t image_readable_bytes(const struct image *image, uintptr_t address, uint32_t flags);

static inline bool image_holds(const struct image *image, uintptr_t address) {
    return address - image->start < image->size;
}

#endif
