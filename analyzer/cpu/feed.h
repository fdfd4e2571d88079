/* Reading perf records: keeping the threads and their code up to date, and walking the samples. */
#ifndef HEAPPROF_CPU_FEED_H
#define HEAPPROF_CPU_FEED_H

#include "cpu/events.h"
#include "cpu/tasks.h"
#include "stacks/walk.h"

struct feed_sample {
    struct task *task;
    const struct walk *walk;
    bool is_in_kernel;
    uint64_t period;
};

/* Set the first three fields, and leave the rest zeroed. */
struct feed {
    struct tasks *tasks;
    void (*take)(void *context, const struct feed_sample *sample);
    void *context;
    struct events events;
    uint64_t dropped;     /* records for which a ring had no room */
    uint64_t short_lives; /* threads that have both begun and ended */
};

/* Opens events on the thread, unless it has inherited them. A thread that has ended, or that we may
 * not read, is passed over. */
bool feed_follow(struct feed *feed, struct task *task);
/* Does that for every thread, and for those that begin meanwhile. */
bool feed_follow_all(struct feed *feed);
void feed_drain(struct feed *feed);

#endif
