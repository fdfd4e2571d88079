/* Preloaded behind heapprof, this allocator hands out the same block whenever that is free. It is
 * for a test that makes billions of allocations, and would otherwise spend its time in glibc's.
 * The program must have one thread, and must not call realloc. */
#include "site.h"

#include <stdbool.h>

void *glibc_malloc(size_t size) __asm__("__libc_malloc");
void glibc_free(void *block) __asm__("__libc_free");

static _Alignas(16) char only_block[8 * MIB];
static bool in_use;

void *malloc(size_t size) {
    if (in_use || size > sizeof only_block) {
        return glibc_malloc(size);
    }
    in_use = true;
    return only_block;
}

void free(void *block) {
    if (block == only_block) {
        in_use = false;
    } else {
        glibc_free(block);
    }
}
