/* An allocator that passes for jemalloc, and does more than answer when it is asked for statistics.
 * Link with -rdynamic. */
#include "scenario.h"

#include <fcntl.h>
#include <sys/mman.h>

extern void *__libc_malloc(size_t size); /* NOLINT(bugprone-reserved-identifier): glibc's */

static volatile char *shared;

void *malloc(size_t size) {
    return __libc_malloc(size);
}

int mallctl(const char *name, size_t *value) {
    const char *deed = arguments[0];
    (void)name;
    if (strcmp(deed, "share") == 0) {
        *shared = 1;
    } else if (strcmp(deed, "create") == 0) {
        close(creat("created", 0600));
    } else if (strcmp(deed, "map") == 0) {
        CHECK(mmap(NULL, MIB, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
    }
    for (volatile int spins = strcmp(deed, "spin") == 0; spins;) {
    }
    *value = MIB;
    return 0;
}

SCENARIO(when_asked) {
    shared = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pause_for_test();
    CHECK(*shared == 0 && access("created", F_OK) != 0);
}
