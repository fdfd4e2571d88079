/* An allocator whose entry points are built on one another by their public names. With
 * -DON_MEMALIGN that includes malloc. Built with sibling calls, most inner calls are jumps. */
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* NOLINTBEGIN(bugprone-reserved-identifier): glibc's */
void *__libc_malloc(size_t size);
void *__libc_memalign(size_t alignment, size_t size);
/* NOLINTEND(bugprone-reserved-identifier) */

void *malloc(size_t size) {
#ifdef ON_MEMALIGN
    return memalign(16, size);
#else
    return __libc_malloc(size);
#endif
}

void *memalign(size_t alignment, size_t size) {
    return __libc_memalign(alignment, size);
}

void *calloc(size_t count, size_t size) {
    void *block = malloc(count * size);
    return block ? memset(block, 0, count * size) : NULL;
}

void *realloc(void *old, size_t size) {
    if (!old) {
        return malloc(size);
    }
    void *block = malloc(size);
    if (block) {
        size_t old_size = malloc_usable_size(old);
        memcpy(block, old, old_size < size ? old_size : size);
        free(old);
    }
    return block;
}

void *aligned_alloc(size_t alignment, size_t size) {
    return memalign(alignment, size);
}

int posix_memalign(void **block, size_t alignment, size_t size) {
    return (*block = aligned_alloc(alignment, size)) ? 0 : ENOMEM;
}

void *valloc(size_t size) {
    return aligned_alloc((size_t)getpagesize(), size);
}

void *pvalloc(size_t size) {
    size_t page = (size_t)getpagesize();
    return valloc((size + page - 1) / page * page);
}
