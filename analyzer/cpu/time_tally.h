/* The samples of a recording, added up by stack, thread name and state. */
#ifndef HEAPPROF_CPU_TIME_TALLY_H
#define HEAPPROF_CPU_TIME_TALLY_H

#include "cpu/thread_state.h"
#include "stacks/walk.h"
#include "target/stat_file.h"

struct tally_labels {
    const char *thread; /* equal names have equal pointers */
    enum thread_state state;
    pid_t id; /* 0 unless threads are kept apart */
};

struct tally_row {
    struct tally_labels labels;
    const uint64_t *frames; /* innermost first */
    uint32_t depth;
    int64_t samples;
    double amount;
};

/* What the looks at all threads of one name have found. */
struct tally_pool {
    const char *thread;
    double running;        /* or ready to run, in nanoseconds on the clock */
    double before_samples; /* the part of that after which the same thread had a perf sample */
    struct cpu_times used;
};

/* A zeroed struct is empty. */
struct time_tally {
    VECTOR(struct tally_row) rows;
    VECTOR(struct tally_pool) pools;
    struct keyed row_keys, pool_keys;
};

/* These two return the index of a row. `innermost` is a marker that goes before the walk, or 0. */
size_t time_tally_row_of_walk(struct time_tally *tally, struct tally_labels labels,
                              uint64_t innermost, const struct walk *walk);
size_t time_tally_row_of_marker(struct time_tally *tally, struct tally_labels labels,
                                uint64_t marker);
bool time_tally_has_walk(const struct time_tally *tally, struct tally_labels labels,
                         const struct walk *walk);
void time_tally_count(struct time_tally *tally, size_t row, double amount);
/* The result lasts until the next call. */
struct tally_pool *time_tally_pool(struct time_tally *tally, const char *thread);

/* Returns the samples whose stacks end in the marker, or all that have a stack if it is 0. */
int64_t time_tally_samples(const struct time_tally *tally, uint64_t marker);
double time_tally_total(const struct time_tally *tally);
void time_tally_free(struct time_tally *tally);

#endif
