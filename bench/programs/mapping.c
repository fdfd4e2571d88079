/* mapping PATTERN COUNT DEPTH: does one thing COUNT times, under DEPTH frames of its own, and
 * prints the nanoseconds that each took. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

enum { SIZE = 64 << 10, STANDING = 20000 };

static char *map(int protection) {
    char *memory = mmap(NULL, SIZE, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {
        abort();
    }
    return memory;
}

static void untouched(void) {
    munmap(map(PROT_READ | PROT_WRITE), SIZE);
}

static void touched(void) {
    char *memory = map(PROT_READ | PROT_WRITE);
    *memory = 1;
    munmap(memory, SIZE);
}

static void *do_nothing(void *unused) {
    return unused;
}

static void threads(void) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, do_nothing, NULL) != 0 || pthread_join(thread, NULL) != 0) {
        abort();
    }
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static __attribute__((noinline)) void repeat(void (*step)(void), long count, long depth) {
    if (depth > 0) {
        repeat(step, count, depth - 1);
        return;
    }
    step();
    double start = now();
    for (long i = 0; i < count; i++) {
        step();
    }
    printf("%f\n", (now() - start) / (double)count);
}

int main(int count, char **words) {
    if (count != 4) {
        return 2;
    }
    const char *pattern = words[1];
    for (int i = 0; strcmp(pattern, "crowded") == 0 && i < STANDING; i++) {
        map(i % 2 ? PROT_READ : PROT_READ | PROT_WRITE);
    }
    repeat(strcmp(pattern, "threads") == 0   ? threads
           : strcmp(pattern, "touched") == 0 ? touched
                                             : untouched,
           strtol(words[2], NULL, 10), strtol(words[3], NULL, 10));
    return 0;
}
