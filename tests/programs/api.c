/* Uses of heapprof.h. It is also compiled as C++. */
#include "scenario.h"

MALLOC_SITE(held)

SCENARIO(every_call) {
    heapprof_stats_t stats;
    memset(&stats, 0xff, sizeof stats);
    heapprof_track(&stats, 1);
    heapprof_untrack(&stats);
    int stats_result = heapprof_stats(&stats, sizeof stats);
    printf("%d %d %d %d %lu %s\n", heapprof_active(), heapprof_dump("named.pb.gz"),
           heapprof_set_rate(4096), stats_result, stats.rate, dlerror() ? "dlerror" : "clean");
}

/* Prints the result for each path. */
SCENARIO(dump_to_each) {
    held(CERTAIN);
    for (int i = 0; arguments[i]; i++) {
        printf("%d\n", heapprof_dump(arguments[i]));
    }
}

MALLOC_SITE(while_exact)
MALLOC_SITE(while_paused)
MALLOC_SITE(while_sampled)

SCENARIO(change_rate) {
    CHECK(heapprof_set_rate((size_t)3 << 30) == -EINVAL);
    CHECK(heapprof_set_rate(1) == 0);
    void *early = while_exact(10);
    while_exact(10);
    CHECK(heapprof_set_rate(0) == 0);
    while_paused(CERTAIN);
    free(early);
    CHECK(heapprof_set_rate(4096) == 0);
    for (int i = 0; i < 100000; i++) {
        free(while_sampled(1000));
    }
    CHECK(heapprof_set_rate(0) == 0);
}

static pthread_barrier_t turn;

static void *follow(void *unused) {
    while_paused(CERTAIN);
    pthread_barrier_wait(&turn);
    pthread_barrier_wait(&turn);
    free(malloc(MIB));
    for (int i = 0; i < 100; i++) {
        while_exact(10);
    }
    return unused;
}

SCENARIO(other_thread_follows) {
    pthread_barrier_init(&turn, NULL, 2);
    pthread_t thread = start_thread(follow, NULL);
    pthread_barrier_wait(&turn);
    CHECK(heapprof_set_rate(1) == 0);
    pthread_barrier_wait(&turn);
    join_thread(thread);
}

SCENARIO(stats) {
    free(held(5000));
    held(300);
    heapprof_stats_t stats = current_stats();
    CHECK(stats.profiler_bytes > 0);

    /* Asks as programs that were built against an older and a newer header would. */
    uint64_t fields[40];
    memset(fields, 0xff, sizeof fields);
    CHECK(heapprof_stats((heapprof_stats_t *)fields, 16) == 0);
    CHECK(fields[1] == stats.alloc_space && fields[2] == UINT64_MAX);
    CHECK(heapprof_stats((heapprof_stats_t *)fields, sizeof fields) == 0 && fields[39] == 0);

    dump_to("same.pb.gz");
    printf("%lu %lu %lu %lu %lu %lu %lu\n", stats.alloc_objects, stats.alloc_space,
           stats.inuse_objects, stats.inuse_space, stats.peak_space, stats.temp_objects,
           stats.temp_space);
}

SITE void from_pool(const char *block) {
    heapprof_track(block, 64);
}

SCENARIO(pool) {
    char *pool = (char *)held(6400);
    for (size_t i = 0; i < 100; i++) {
        from_pool(pool + 64 * i);
    }
    for (size_t i = 0; i < 30; i++) {
        heapprof_untrack(pool + 64 * i);
    }
    heapprof_untrack(pool);
    heapprof_untrack(NULL);
}
