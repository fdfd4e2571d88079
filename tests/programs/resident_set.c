/* Programs whose resident sets change in known ways, on a fake clock. Link with -rdynamic. */
#include "fake_clock.h"
#include "scenario.h"

#include <errno.h>
#include <grp.h>
#include <sys/mman.h>

MALLOC_SITE(request)

/* The library does not see this call, so it cannot explain the memory. */
static void take_unseen(size_t size, int flags) {
    CHECK(syscall(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE,
                  flags | MAP_ANONYMOUS | MAP_POPULATE, -1L, 0L) != -1);
}

static void take_sample(void) {
    errno = EDOM;
    free(request(CERTAIN));
    CHECK(errno == EDOM);
}

/* It takes a MiB each second, for 100 seconds, and then waits. */
SCENARIO(creep) {
    for (int i = 0; i < 100; i++) {
        elapsed += SECOND;
        take_unseen(MIB, MAP_PRIVATE);
        take_sample();
    }
    CHECK(dup(STDERR_FILENO) == STDERR_FILENO + 1);
    pause_for_test();
}

SCENARIO(age) {
    for (elapsed = SECOND; elapsed < 400L * 86400 * SECOND; elapsed += elapsed / 50) {
        take_sample();
    }
}

/* The argument is a number of groups, whose list comes before the figures in /proc. */
SCENARIO(take_each_kind) {
    static gid_t groups[4000];
    for (gid_t i = 0; i < 4000; i++) {
        groups[i] = 1000000 + i;
    }
    CHECK(number_argument(0) == 0 || setgroups((size_t)number_argument(0), groups) == 0);
    free(memset(request(60 * MIB), 1, 60 * MIB));
    take_unseen(20 * MIB, MAP_PRIVATE);
    take_unseen(10 * MIB, MAP_SHARED);
    while (pause_for_test()) {
    }
}

SCENARIO(dump_twice) {
    elapsed += SECOND;
    dump_to("first.pb.gz");
    take_unseen(20 * MIB, MAP_PRIVATE);
    elapsed += SECOND;
}
