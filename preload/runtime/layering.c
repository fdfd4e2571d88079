#include "runtime/layering.h"

#include "bind/allocators.h"
#include "sample/countdown.h"

static struct next_functions inner;

#define DEFINE_GUARDED(type, name, parameters, arguments)                                          \
    static type guarded_##name parameters {                                                        \
        uint64_t left = countdown_hold();                                                          \
        type result = inner.name arguments;                                                        \
        countdown_resume(left);                                                                    \
        return result;                                                                             \
    }

DEFINE_GUARDED(void *, malloc, (size_t size), (size))
DEFINE_GUARDED(void *, calloc, (size_t count, size_t size), (count, size))
DEFINE_GUARDED(void *, realloc, (void *block, size_t size), (block, size))
DEFINE_GUARDED(int, posix_memalign, (void **block, size_t alignment, size_t size),
               (block, alignment, size))
DEFINE_GUARDED(void *, aligned_alloc, (size_t alignment, size_t size), (alignment, size))
DEFINE_GUARDED(void *, memalign, (size_t alignment, size_t size), (alignment, size))
DEFINE_GUARDED(void *, valloc, (size_t size), (size))
DEFINE_GUARDED(void *, pvalloc, (size_t size), (size))

/* `flat` is the last image that was found to need no guard. As a rule it has all the functions. */
static bool needs_guard(uintptr_t function, const struct image **flat) {
    const struct image *image = image_find_permanent(function);
    if (image && image != *flat && allocators_identify(image) != ALLOCATOR_UNKNOWN) {
        *flat = image;
    }
    return image && image != *flat;
}

void layering_guard(struct next_functions *next) {
    const struct image *flat = NULL;
    inner = *next;
#define GUARD(name)                                                                                \
    next->name = needs_guard((uintptr_t)inner.name, &flat) ? guarded_##name : inner.name
    GUARD(malloc);
    GUARD(calloc);
    GUARD(realloc);
    GUARD(posix_memalign);
    GUARD(aligned_alloc);
    GUARD(memalign);
    GUARD(valloc);
    GUARD(pvalloc);
#undef GUARD
}
