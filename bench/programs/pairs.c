/* pairs PATTERN COUNT [THREADS]: COUNT malloc/free pairs in all, 16 frames deep.
 *
 *   small   16 to 271 bytes, freed by the thread that allocated them
 *   cross   the same, freed by another thread
 *   large   16 MiB, which every sampler takes every time */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define DEPTH 16
#define RING 256
#define MOST_THREADS 64
#define BATCHES 16

static void (*pattern)(long count);
static long pairs_each;

static __attribute__((noinline)) void small(long count) {
    void *ring[RING] = {0};
    uint32_t random = 1;
    for (long i = 0; i < count; i++) {
        random = random * 1664525 + 1013904223;
        free(ring[i % RING]);
        ring[i % RING] = malloc(16 + (random >> 24));
    }
    for (int i = 0; i < RING; i++) {
        free(ring[i]);
    }
}

static __attribute__((noinline)) void large(long count) {
    for (long i = 0; i < count; i++) {
        free(malloc((size_t)16 << 20));
    }
}

static void *batches[BATCHES][RING];
static _Atomic long produced, consumed;

static void *consume(void *unused) {
    for (long batch = 0; batch < pairs_each / RING; consumed = ++batch) {
        while (produced == batch) {
            sched_yield();
        }
        for (int i = 0; i < RING; i++) {
            free(batches[batch % BATCHES][i]);
        }
    }
    return unused;
}

static __attribute__((noinline)) void cross(long count) {
    pthread_t consumer;
    pthread_create(&consumer, NULL, consume, NULL);
    uint32_t random = 1;
    for (long batch = 0; batch < count / RING; produced = ++batch) {
        while (batch - consumed == BATCHES) {
            sched_yield();
        }
        for (int i = 0; i < RING; i++) {
            random = random * 1664525 + 1013904223;
            batches[batch % BATCHES][i] = malloc(16 + (random >> 24));
        }
    }
    pthread_join(consumer, NULL);
}

static __attribute__((noinline)) void descend(int depth) {
    if (depth > 1) {
        descend(depth - 1);
    } else {
        pattern(pairs_each);
    }
}

static void *work(void *unused) {
    /* The other four frames are two of libc's, this function's and the pattern's. */
    descend(DEPTH - 4);
    return unused;
}

int main(int count, char **words) {
    long threads = count > 3 ? strtol(words[3], NULL, 10) : 1;
    if (count < 3 || threads < 1 || threads > MOST_THREADS) {
        return 2;
    }
    pattern = strcmp(words[1], "cross") == 0   ? cross
              : strcmp(words[1], "large") == 0 ? large
                                               : small;
    pairs_each = strtol(words[2], NULL, 10) / threads;
    if (threads == 1) {
        /* Here three of the other frames are libc's, and one is main's. */
        descend(DEPTH - 5);
        return 0;
    }
    pthread_t workers[MOST_THREADS];
    for (long i = 0; i < threads; i++) {
        pthread_create(&workers[i], NULL, work, NULL);
    }
    for (long i = 0; i < threads; i++) {
        pthread_join(workers[i], NULL);
    }
    return 0;
}
