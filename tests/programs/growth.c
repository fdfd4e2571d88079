/* Programs whose growth over time the analyzer's tests know. Link with -rdynamic. */
#include "fake_clock.h"
#include "scenario.h"

#include <stdbool.h>
#include <sys/mman.h>

#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)

MALLOC_SITE(leak)
MALLOC_SITE(table)
MALLOC_SITE(requests)

static void load(size_t bytes) {
    for (size_t i = 0; i < bytes / (64 * KIB); i++) {
        table(64 * KIB);
    }
}

/* Serves for 30 days, and leaks 1 MiB a minute in the last two hours. */
SCENARIO(month) {
    const long end = 30 * (24 * HOUR);
    static void *waiting[100];
    load(200 * MIB);
    for (int turn = 0; elapsed < end; turn = (turn + 1) % 100) {
        bool is_late = elapsed >= end - 2 * HOUR;
        free(waiting[turn]);
        waiting[turn] = requests(256 * KIB);
        void *block = leak(16 * KIB);
        free(is_late ? NULL : block);
        elapsed += is_late ? MINUTE / 64 : MINUTE;
    }
    dump_to(NULL);
}

/* Forty workers each leak 2 MiB in an hour. With an argument, each starts later than the one before
 * and only loads a table. */
SCENARIO(workers) {
    bool only_load = number_argument(0);
    for (int i = 0; i < 40; i++) {
        elapsed += only_load ? HOUR / 41 : 0;
        pid_t worker = fork();
        if (worker == 0) {
            load(only_load ? 4 * MIB : 0);
            for (; elapsed < HOUR; elapsed += HOUR / 512) {
                void *block = leak(4 * KIB);
                free(only_load ? block : NULL);
                free(requests(MIB));
            }
            dump_to(NULL);
            _exit(0);
        }
        expect_success(worker);
    }
}

MALLOC_SITE(hoard)

/* Gains 1 MiB a second for 100 s and dumps on the way. Then it is idle for as many seconds as the
 * argument says, frees everything and exits. */
SCENARIO(tidy) {
    static void *blocks[1600];
    for (int i = 0; i < 1600; i++) {
        blocks[i] = hoard(64 * KIB);
        elapsed += SECOND / 16;
        if (i % 400 == 399) {
            dump_to(NULL);
        }
    }
    elapsed += number_argument(0) * SECOND;
    dump_to("idle.pb.gz");
    for (int i = 0; i < 1600; i++) {
        free(blocks[i]);
        elapsed += MILLISECOND;
    }
}

/* Grows for 100 s, dumps, and shuts down only after a long idle time. */
SCENARIO(leaves_late) {
    static void *blocks[1600];
    for (int i = 0; i < 1600; i++) {
        blocks[i] = hoard(64 * KIB);
        elapsed += SECOND / 16;
    }
    dump_to(NULL);
    elapsed += 200 * SECOND;
    for (int i = 0; i < 1600; i++) {
        free(blocks[i]);
    }
}

MALLOC_SITE(fill_cache)
MALLOC_SITE(refresh_cache)

SCENARIO(replaced) {
    static void *slots[4000];
    for (int i = 0; i < 4000; i++) {
        slots[i] = fill_cache(32 * KIB);
    }
    for (int i = 0; i < 3000; i++, elapsed += 10 * MILLISECOND) {
        free(slots[i]);
        slots[i] = refresh_cache(32 * KIB);
    }
}

MALLOC_SITE(helper)

SITE void keeps_a_table(void) {
    helper(100 * MIB);
}

SITE void frees_its_own(void) {
    free(helper(64 * KIB));
}

SITE void forgets(void) {
    helper(64 * KIB);
}

SITE void forgets_too(void) {
    helper(32 * KIB);
}

/* The argument's bits pick the callers of the helper. The last two call it from here. */
SCENARIO(callers) {
    long chosen = number_argument(0);
    void (*const callers[])(void) = {forgets, forgets_too, frees_its_own};
    if (chosen & 8) {
        keeps_a_table();
    }
    if (chosen & 16) {
        helper(100 * MIB);
    }
    for (; elapsed < 100 * SECOND; elapsed += SECOND / 10) {
        for (int i = 0; i < 3; i++) {
            if (chosen & 1 << i) {
                callers[i]();
            }
        }
        if (chosen & 32) {
            helper(64 * KIB);
        }
    }
}

MALLOC_SITE(crumb_a)
MALLOC_SITE(crumb_b)

/* Nothing grows. With an argument, that many MiB are resident that the library has not seen. */
SCENARIO(steady) {
    size_t outside = (size_t)number_argument(0) * MIB + 1;
    CHECK(syscall(SYS_mmap, NULL, outside, PROT_READ | PROT_WRITE,
                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1L, 0L) != -1);
    load(10 * MIB);
    crumb_a(100);
    for (; elapsed < 100 * SECOND; elapsed += SECOND) {
        free(requests(MIB));
    }
    dump_to("before.pb.gz");
    crumb_b(100);
    elapsed += SECOND;
}
