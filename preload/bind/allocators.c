#include "bind/allocators.h"

#include "base/compiler.h"
#include "bind/exports.h"

static const struct {
    const char *name, *mark;
} KNOWN[] = {
    [ALLOCATOR_SANITIZER] = {"a sanitizer", "__interceptor_malloc"},
    [ALLOCATOR_JEMALLOC] = {"jemalloc", "mallctl"},
    [ALLOCATOR_TCMALLOC] = {"tcmalloc", "tc_malloc"},
    [ALLOCATOR_MIMALLOC] = {"mimalloc", "mi_malloc"},
    /* libc_malloc_debug.so has this one too. */
    [ALLOCATOR_GLIBC] = {"glibc", "mcheck"},
};

enum allocator allocators_identify(const struct image *image) {
    for (size_t i = ALLOCATOR_UNKNOWN + 1; i < COUNT_OF(KNOWN); i++) {
        if (exports_find_in(image, KNOWN[i].mark)) {
            return (enum allocator)i;
        }
    }
    return ALLOCATOR_UNKNOWN;
}

const char *allocators_name(enum allocator allocator) {
    return KNOWN[allocator].name;
}
