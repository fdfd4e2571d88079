/* Programs whose leaks and churn the analyzer's tests know. Link with -rdynamic. */
#include "fake_clock.h"
#include "scenario.h"

#include <locale.h>

MALLOC_SITE(steady_leak)
MALLOC_SITE(slow_leak)
MALLOC_SITE(bursty_leak)
MALLOC_SITE(leak_beside_table)
MALLOC_SITE(faint_leak)
MALLOC_SITE(startup_table)
MALLOC_SITE(filling_cache)
MALLOC_SITE(evicting_cache)
MALLOC_SITE(queue)
MALLOC_SITE(loaded_midway)
MALLOC_SITE(pure_churn)

enum { TICKS = 10000 };

static void repeat(void *(*site)(size_t), size_t size, int count) {
    while (count-- > 0) {
        site(size);
    }
}

/* Takes a seed, which sets the length of the run and when the bursts come. Dumps six times. */
SCENARIO(service) {
    unsigned long random = (unsigned long)number_argument(0);
    long tick_length = (1 + next_random(&random) % 400) * MILLISECOND;
    int bursts = 5 + (int)(next_random(&random) % 3);
    int first_burst = (int)(next_random(&random) % (TICKS / bursts));
    static void *waiting[300], *cached[3000];
    repeat(startup_table, 1000, 60000);
    repeat(leak_beside_table, 4000, 100000);
    for (int tick = 0; tick < TICKS; tick++) {
        elapsed = tick * tick_length;
        steady_leak(8000);
        repeat(slow_leak, 130, 10);
        leak_beside_table(3000);
        faint_leak(200);
        repeat(bursty_leak, 2000, tick % (TICKS / bursts) == first_burst ? 7000 / bursts : 0);
        repeat(filling_cache, 4000, tick < TICKS / 10 ? 10 : 0);
        repeat(loaded_midway, 4000, tick == TICKS * 6 / 10 ? 8000 : 0);
        free(waiting[tick % 300]);
        waiting[tick % 300] = queue(100000);
        for (int i = 0; i < 6; i++) {
            void **victim = &cached[next_random(&random) % 3000];
            free(*victim);
            *victim = evicting_cache(15000);
            free(pure_churn(20000));
        }
        if (tick % (TICKS / 6) == TICKS / 6 - 1) {
            dump_to(NULL);
        }
    }
}

MALLOC_SITE(late_leak)
MALLOC_SITE(slow_queue)

SITE void *enlarged_buffer(void *old, size_t size) {
    return realloc(old, size);
}

/* One dump cannot settle whether these sites leak. Dumps five times. */
SCENARIO(ambiguous) {
    static void *waiting[TICKS * 6 / 10];
    void *buffer = NULL;
    for (int tick = 0; tick < TICKS; tick++) {
        elapsed = tick * 10 * MILLISECOND;
        repeat(late_leak, 20000, tick > TICKS * 55 / 100);
        free(waiting[tick % (TICKS * 4 / 10)]);
        waiting[tick % (TICKS * 4 / 10)] = slow_queue(100000);
        buffer = tick % 100 == 0 ? enlarged_buffer(buffer, MIB * (1 + tick / 100)) : buffer;
        if (tick > TICKS * 4 / 10 && tick % (TICKS / 8) == TICKS / 8 - 1) {
            dump_to(NULL);
        }
    }
}

MALLOC_SITE(full_cache)
MALLOC_SITE(session_table)

/* These sites only seem to grow, or to have stopped growing. Dumps ten times. */
SCENARIO(deceptive) {
    static void *sessions[1500];
    unsigned long random = 1;
    void *buffer = NULL;
    for (int tick = 0; tick < TICKS; tick++) {
        elapsed = tick * 10 * MILLISECOND;
        repeat(full_cache, 20000, tick < TICKS * 61 / 100);
        void **victim = &sessions[next_random(&random) % 1500];
        free(*victim);
        *victim = session_table(200000);
        if (tick % 5 == 0 && __builtin_popcount(tick / 5) == 1) {
            buffer = enlarged_buffer(buffer, (size_t)tick / 5 * 64 * KIB);
        }
        if (tick % (TICKS / 10) == TICKS / 10 - 1) {
            dump_to(NULL);
        }
    }
}

/* Ten workers run one after another, and each leaks 100 MiB in a second. */
SCENARIO(relay) {
    for (; elapsed < 10 * SECOND; elapsed += SECOND) {
        pid_t worker = fork();
        if (worker == 0) {
            for (int i = 0; i < 100; i++, elapsed += 10 * MILLISECOND) {
                steady_leak(MIB);
            }
            exit(0);
        }
        expect_success(worker);
    }
}

SITE void *xmalloc(size_t size) {
    return malloc(size);
}

SITE void *pool_get(size_t size) {
    return xmalloc(size);
}

SITE void by_strdup(void) {
    CHECK(strdup("a name that is never freed"));
}

SITE void by_xmalloc(void) {
    xmalloc(100);
}

SITE void by_pool(void) {
    pool_get(200);
}

SITE void by_fopen(void) {
    CHECK(fopen("/dev/null", "r"));
}

/* Also has the runtime make its own lasting blocks. */
SCENARIO(wrapped_leaks) {
    setlocale(LC_ALL, "C.UTF-8");
    puts("hello");
    localtime(&(time_t){0});
    CHECK(dlopen("libm.so.6", RTLD_NOW));
    by_fopen();
    for (; elapsed < 100 * SECOND; elapsed += SECOND) {
        by_strdup();
        by_xmalloc();
        by_pool();
    }
}

MALLOC_SITE(tiny_temporaries)
MALLOC_SITE(large_temporaries)
MALLOC_SITE(varied_sizes)
MALLOC_SITE(first_half_only)

SITE void doubling_buffer(void) {
    void *buffer = NULL;
    for (size_t size = 64; size <= 256 * KIB; size *= 2) {
        buffer = realloc(buffer, size);
    }
    free(buffer);
}

SITE void inching_buffer(void) {
    void *buffer = NULL;
    for (size_t size = 128; size <= 64 * KIB; size += 128) {
        buffer = realloc(buffer, size);
    }
    free(buffer);
}

/* It grows by an eighth at a time, which is no fixed step. */
SITE void gently_growing_buffer(void) {
    void *buffer = NULL;
    for (size_t size = 8 * KIB; size <= 64 * KIB; size += size / 8) {
        buffer = realloc(buffer, size);
    }
    free(buffer);
}

/* Runs for ten seconds, and dumps after five. */
SCENARIO(churn) {
    unsigned long random = 1;
    for (int tick = 0; tick < 1000; tick++) {
        for (int i = 0; i < 1000; i++) {
            free(tiny_temporaries(24));
        }
        void *held = large_temporaries(50000);
        for (int i = 0; i < 50; i++) {
            free(varied_sizes(1 + next_random(&random) % 60000));
            free(tick < 500 ? first_half_only(1000) : NULL);
        }
        doubling_buffer();
        gently_growing_buffer();
        if (tick % 20 == 0) {
            inching_buffer();
        }
        elapsed += 10 * MILLISECOND;
        free(held);
        if (tick == 499) {
            dump_to("half.pb.gz");
        }
    }
}
