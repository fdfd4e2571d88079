/* Entry points that are another one with a check or a hint added. As glibc's do, they call that
 * one by its public name: so a program's own realloc and free still get them, and an allocator
 * that lacks them, or has versions that bypass us, is no problem. */
#include "base/compiler.h"

#include <errno.h>
#include <stdlib.h>

/* These two come from C23, so older headers lack them. */
void free_sized(void *block, size_t size);
void free_aligned_sized(void *block, size_t alignment, size_t size);
/* This is gone from glibc's headers, but old programs still call it. */
void cfree(void *block);

EXPORT void *reallocarray(void *block, size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes)) {
        errno = ENOMEM;
        return NULL;
    }
    return realloc(block, bytes);
}

EXPORT void free_sized(void *block, size_t size) {
    (void)size;
    free(block);
}

EXPORT void free_aligned_sized(void *block, size_t alignment, size_t size) {
    (void)alignment, (void)size;
    free(block);
}

EXPORT void cfree(void *block) {
    free(block);
}
