#include "support/memory.h"

#include "support/error.h"

#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define LEAST_FOR_HUGE_PAGES ((size_t)8 << 20)

void memory_exhausted(void) {
    error_warn("out of memory");
    exit(STATUS_ERROR);
}

static void *checked(void *memory) {
    if (!memory) {
        memory_exhausted();
    }
    return memory;
}

void *memory_allocate(size_t count, size_t size) {
    return checked(calloc(count ? count : 1, size ? size : 1));
}

char *memory_copy_text(const char *text) {
    return checked(strdup(text));
}

void *memory_from_arena(struct arena *arena, size_t size) {
    return checked(arena_allocate(arena, 1, size));
}

void *memory_grow(void *items, size_t *capacity, size_t needed, size_t size) {
    size_t usual = *capacity + *capacity / 2 + 4;
    *capacity = needed > usual ? needed : usual;
    char *grown = checked(reallocarray(items, *capacity, size));
    /* Page faults would be a quarter of the time that it takes to read a large profile. */
    if (*capacity * size >= LEAST_FOR_HUGE_PAGES) {
        size_t lead = (uintptr_t)grown % (size_t)getpagesize();
        madvise(grown - lead, lead + *capacity * size, MADV_HUGEPAGE);
    }
    return grown;
}

void *memory_extend(void *items, size_t *count, size_t *capacity, size_t needed, size_t size) {
    if (!items || needed > *capacity) {
        items = memory_grow(items, capacity, needed, size);
    }
    if (needed > *count) {
        memset((char *)items + *count * size, 0, (needed - *count) * size);
        *count = needed;
    }
    return items;
}
