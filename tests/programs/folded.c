/* Functions with the same code, and functions with several names. Each allocates its own size. */
#include <stdlib.h>

/* gcc gives functions one address only if they are static. */
#ifndef LINKAGE
#define LINKAGE
#endif

#define TWIN(name)                                                                                 \
    LINKAGE __attribute__((noinline)) void *name(size_t size) {                                    \
        return malloc(size + 1);                                                                   \
    }

TWIN(make_fig)
TWIN(make_pear)
TWIN(make_apple)

__attribute__((noinline)) void *copy(size_t size) {
    return malloc(size + 2);
}
/* NOLINTNEXTLINE(bugprone-reserved-identifier): C libraries name their aliases so. */
void *__copy(size_t size) __attribute__((alias("copy")));
void *local_copy(size_t size) __asm__("copy.localalias") __attribute__((alias("copy")));
void *duplicate(size_t size) __attribute__((weak, alias("copy")));
/* In a program, mold makes an ordinary name of a versioned one. */
#ifndef FOR_MOLD
__asm__(".symver copy, old_copy@VERSION_1");
#endif

__attribute__((noinline)) void *grow(size_t size) {
    return malloc(size + 3);
}
void *enlarge(size_t size) __attribute__((alias("grow")));

static void *volatile kept;

int main(void) {
    kept = make_fig(999);
    kept = make_pear(1999);
    kept = make_apple(3999);
    kept = copy(98);
    kept = grow(7);
    return 0;
}
