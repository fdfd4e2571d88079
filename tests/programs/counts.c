/* Allocations whose number and size the tests know. */
#include "scenario.h"

#include <malloc.h>
#include <stdatomic.h>

/* Not every libc has these. */
__attribute__((weak)) void free_sized(void *block, size_t size);
__attribute__((weak)) void free_aligned_sized(void *block, size_t alignment, size_t size);

#ifndef KEPT_SIZE
#define KEPT_SIZE 100
#endif

MALLOC_SITE(kept)
MALLOC_SITE(dropped)
MALLOC_SITE(half_kept)
MALLOC_SITE(empty)

SCENARIO(known) {
    for (int i = 0; i < 1000; i++) {
        kept(KEPT_SIZE);
        free(dropped(3000));
        void *block = half_kept(1 + (size_t)i);
        free(i % 2 ? block : NULL);
        empty(0);
    }
}

enum { TRADERS = 8, TRADES = 40000, SLOTS = 512 };
static void *_Atomic slots[SLOTS];

MALLOC_SITE(traded)

SITE void *resized(void *block, size_t size) {
    return realloc(block, size);
}

static void *trade(void *index) {
    unsigned long random = (unsigned long)index;
    for (int i = 0; i < TRADES; i++) {
        void *other = atomic_exchange(&slots[next_random(&random) % SLOTS], traded(48));
        free(resized(other, 200));
    }
    return NULL;
}

SCENARIO(threads_trade_blocks) {
    run_threads(TRADERS, trade);
}

MALLOC_SITE(before_peak)
MALLOC_SITE(across_peak)
MALLOC_SITE(at_peak)
MALLOC_SITE(after_peak)

SCENARIO(peak) {
    free(before_peak(5 * MIB));
    void *early = across_peak(2 * MIB);
    across_peak(1 * MIB);
    free(at_peak(4 * MIB));
    free(early);
    across_peak(1000);
    after_peak(3 * MIB);
}

/* Defines a site that makes two blocks a round by `expression` and frees one by `release`. */
#define ENTRY_POINT(name, expression, release)                                                     \
    SITE void name(void) {                                                                         \
        for (long i = 2 * rounds_asked_for(); i > 0; i--) {                                        \
            void *block = NULL;                                                                    \
            CHECK(expression);                                                                     \
            if (i % 2) {                                                                           \
                release;                                                                           \
            }                                                                                      \
        }                                                                                          \
    }

static size_t size;

ENTRY_POINT(by_malloc, block = malloc(size), free(block))
ENTRY_POINT(by_calloc, block = calloc(size / 8, 8), free(block))
ENTRY_POINT(by_realloc, block = realloc(NULL, size), free(block))
ENTRY_POINT(by_reallocarray, block = reallocarray(NULL, size / 8, 8), free(block))
ENTRY_POINT(by_posix_memalign, posix_memalign(&block, 64, size) == 0, free(block))
ENTRY_POINT(by_aligned_alloc, block = aligned_alloc(64, size), free(block))
ENTRY_POINT(by_memalign, block = memalign(256, size), free(block))
ENTRY_POINT(by_valloc, block = valloc(size), free(block))
/* jemalloc has no pvalloc, and glibc's blocks must not go to its free. */
ENTRY_POINT(by_pvalloc, block = pvalloc(size), free(block))
ENTRY_POINT(by_free_sized, block = malloc(size), free_sized ? free_sized(block, size) : free(block))
ENTRY_POINT(by_free_aligned_sized, block = aligned_alloc(64, size),
            free_aligned_sized ? free_aligned_sized(block, 64, size) : free(block))

SCENARIO(entry_points) {
    size = (size_t)number_argument(0);
    by_malloc();
    by_calloc();
    by_realloc();
    by_reallocarray();
    by_posix_memalign();
    by_aligned_alloc();
    by_memalign();
    by_valloc();
    if (!arguments[1]) {
        by_pvalloc();
    }
    by_free_sized();
    by_free_aligned_sized();
}

MALLOC_SITE(survivor)
MALLOC_SITE(shrunk_to_nothing)
MALLOC_SITE(outgrown)

SITE void refused(void *block) {
    volatile size_t too_much = SIZE_MAX / 2 + 2;
    void *result = &result;
    CHECK(!realloc(block, too_much - 4096));
    CHECK(!reallocarray(block, too_much, 2));
    CHECK(!calloc(too_much, 2));
    CHECK(!calloc(too_much + size, 2));
    CHECK(posix_memalign(&result, 3, size) != 0);
}

SCENARIO(realloc_edges) {
    size = (size_t)number_argument(0);
    for (long round = rounds_asked_for(); round > 0; round--) {
        refused(survivor(size));
        void *freed_later = survivor(size);
        refused(freed_later);
        free(freed_later);
        free(resized(shrunk_to_nothing(size), 0));
        resized(outgrown(size), 2 * size);
    }
}

SCENARIO(five_gibibytes) {
    CHECK(kept(5120 * MIB));
}

SITE void pooled(const void *block, size_t bytes) {
    heapprof_track(block, bytes);
}

SCENARIO(petabytes) {
    for (int i = 0; i < 100000; i++) {
        pooled(&size, MIB * MIB);
        heapprof_untrack(&size);
    }
}

/* One sample stands for 512 Ki of them, so few samples pass 2^32. */
SCENARIO(billions) {
    for (long i = 0; i < 4600000000; i++) {
        heapprof_track(&size, 1);
    }
}

MALLOC_SITE(outlives)

static long microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

SCENARIO(real_lifetimes) {
    for (int i = 0; i < 200; i++) {
        void *block = outlives(10);
        for (long start = microseconds(); microseconds() - start < 1020;) {
            free(malloc(10));
        }
        free(block);
    }
}
