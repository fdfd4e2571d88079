/* Heaps and profiles of a given size. Each prints what it measured.
 *
 *   scale heap MIB        holds untouched blocks; answers a number of pairs with nanoseconds each
 *   scale blocks COUNT    holds that many small blocks
 *   scale stacks COUNT    allocates from that many stacks, and dumps
 *   scale threads COUNT   holds that many threads, which have each been sampled */
#include "heapprof.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* The ring has many addresses, but few enough that cache misses do not hide what the profiler
 * costs. */
#define RING 8192

static uint32_t next_random(void) {
    static uint32_t state = 1;
    return state = state * 1664525 + 1013904223;
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* Counts page by page, because the kernel's running totals are approximate. */
static long resident_kibibytes(void) {
    char line[256];
    long kibibytes = 0;
    FILE *file = fopen("/proc/self/smaps_rollup", "r");
    while (fgets(line, sizeof line, file)) {
        kibibytes += strncmp(line, "Rss:", 4) == 0 ? strtol(line + 4, NULL, 10) : 0;
    }
    fclose(file);
    return kibibytes;
}

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): holding memory is the point. */

static void heap(long mebibytes) {
    static void *ring[RING];
    for (long held = 0, size; held < mebibytes << 20; held += size) {
        size = 1 + (next_random() >> 16);
        if (!malloc((size_t)size)) {
            abort();
        }
    }
    for (char line[32]; fgets(line, sizeof line, stdin); fflush(stdout)) {
        long pairs = strtol(line, NULL, 10);
        double start = now();
        for (long i = 0; i < pairs; i++) {
            free(ring[i % RING]);
            ring[i % RING] = malloc(16 + (next_random() >> 24));
        }
        printf("%f\n", 1e9 * (now() - start) / (double)pairs);
    }
}

static void blocks(long count) {
    for (long i = 0; i < count; i++) {
        if (!malloc(16 + (next_random() >> 24))) {
            abort();
        }
    }
    struct heapprof_stats stats = {0};
    heapprof_stats(&stats, sizeof stats);
    printf("%ld %lu %lu %lu\n", resident_kibibytes(), stats.inuse_objects, stats.profiler_bytes,
           stats.lost_samples + stats.lost_stacks + stats.lost_blocks + stats.lost_frees);
}

typedef void step(long path, int depth);
static step *const STEPS[16];

static inline __attribute__((always_inline)) void go_on(long path, int depth) {
    if (depth > 0) {
        STEPS[path % 16](path / 16, depth - 1);
    } else if (!malloc(100)) {
        abort();
    }
}

#define EACH_STEP(X) X(a) X(b) X(c) X(d) X(e) X(f) X(g) X(h) X(i) X(j) X(k) X(l) X(m) X(n) X(o) X(p)
#define DEFINE_STEP(name)                                                                          \
    static void step_##name(long path, int depth) {                                                \
        __asm__ volatile("# " #name); /* keeps the compiler from merging them */                   \
        go_on(path, depth);                                                                        \
    }
#define NAME_STEP(name) step_##name,
EACH_STEP(DEFINE_STEP)
static step *const STEPS[16] = {EACH_STEP(NAME_STEP)};

static void stacks(long count) {
    for (long path = 0; path < count; path++) {
        go_on(path, 25);
    }
    long before = resident_kibibytes();
    double start = now();
    if (heapprof_dump("stacks.pb.gz") != 0) {
        abort();
    }
    printf("%f %ld\n", now() - start, before);
}

/* NOLINTEND(clang-analyzer-unix.Malloc) */

static pthread_barrier_t barrier;

static void *take_turn(void *unused) {
    for (int i = 0; i < 100; i++) {
        free(malloc(65536));
    }
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    return unused;
}

static void threads(long count) {
    pthread_barrier_init(&barrier, NULL, (unsigned)count + 1);
    for (long i = 0; i < count; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, take_turn, NULL);
    }
    pthread_barrier_wait(&barrier);
    printf("%ld\n", resident_kibibytes());
}

int main(int count, char **words) {
    static const struct {
        const char *name;
        void (*run)(long size);
    } kinds[] = {{"heap", heap}, {"blocks", blocks}, {"stacks", stacks}, {"threads", threads}};
    for (size_t i = 0; count == 3 && i < sizeof kinds / sizeof *kinds; i++) {
        if (strcmp(words[1], kinds[i].name) == 0) {
            kinds[i].run(strtol(words[2], NULL, 10));
            return 0;
        }
    }
    return 2;
}
