/* attached THREADS: a process with so many idle threads, which answers each line of its input.
 *
 *   gap            the longest that it was held up since it was last asked, in milliseconds
 *   instructions   those of a malloc/free pair, counted by stepping through them, on x86-64
 *   reallocs       the same for a realloc
 *   time           the nanoseconds of a pair */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define RING 256
#define STEPPED_CALLS 10000
#define TIMED_PAIRS 3000000

static void *ring[RING];
static _Atomic long longest_gap;
static volatile long steps;

static long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static void *watch_clock(void *unused) {
    for (long before = now();; usleep(100)) {
        long gap = now() - before;
        longest_gap = gap > longest_gap ? gap : longest_gap;
        before += gap;
    }
    return unused;
}

static void *idle(void *unused) {
    pause();
    return unused;
}

/* Each slot keeps its size, so the allocator does the same work in every round. */
static void pairs(long count) {
    for (long i = 0; i < count; i++) {
        free(ring[i % RING]);
        ring[i % RING] = malloc(16 + (size_t)i % RING);
    }
}

static void reallocs(long count) {
    for (long i = 0; i < count; i++) {
        ring[i % RING] = realloc(ring[i % RING], 16 + (size_t)i % RING);
    }
}

static void count_step(int number) {
    (void)number;
    steps++;
}

static __attribute__((noinline)) void toggle_stepping(long is_wanted) {
#ifdef __x86_64__
    __asm__ volatile("pushfq; xorq %0, (%%rsp); popfq" : : "r"(is_wanted << 8) : "memory", "cc");
#endif
}

/* The first calls take the samples that teach the unwinder this stack. libunwind blocks the
 * signal that stepping needs, so both rounds must call from one place. */
static double instructions(void (*loop)(long count)) {
    for (volatile int round = 0; round < 2; round++) {
        steps = 0;
        toggle_stepping(round);
        loop(round == 0 ? TIMED_PAIRS / 10 : STEPPED_CALLS);
        toggle_stepping(round);
    }
    return (double)steps / STEPPED_CALLS;
}

static double time_of_pair(void) {
    long start = now();
    pairs(TIMED_PAIRS);
    return (double)(now() - start) / TIMED_PAIRS;
}

int main(int count, char **words) {
    pthread_t thread;
    signal(SIGTRAP, count_step);
    pthread_create(&thread, NULL, watch_clock, NULL);
    for (long i = count > 1 ? strtol(words[1], NULL, 10) : 0; i > 0; i--) {
        pthread_create(&thread, NULL, idle, NULL);
    }
    for (char line[32]; fgets(line, sizeof line, stdin); fflush(stdout)) {
        printf("%f\n", line[0] == 'g'   ? (double)atomic_exchange(&longest_gap, 0) / 1e6
                       : line[0] == 'i' ? instructions(pairs)
                       : line[0] == 'r' ? instructions(reallocs)
                                        : time_of_pair());
    }
    return 0;
}
