/* What is asked of a recording of time, and all that it has gathered. */
#ifndef HEAPPROF_CPU_RECORDING_H
#define HEAPPROF_CPU_RECORDING_H

#include "cpu/feed.h"
#include "cpu/stolen_time.h"
#include "cpu/time_tally.h"

#include <pthread.h>

#define RECORDING_USUAL_HZ 99

enum recording_kind {
    RECORD_EVENTS, /* CPU time, or another event */
    RECORD_WALL,
    RECORD_WAITS,
    RECORD_LOCKS,
};

struct recording_plan {
    enum recording_kind kind;
    const struct event_kind *event;
    unsigned hz;
    bool may_hasten; /* short threads may be sampled more often than that */
    bool may_stop;   /* running threads may be stopped if perf events are refused */
    bool is_alone;   /* descendants do not count */
    /* This is held while threads are stopped, or is NULL. A parent that waited for its child
     * meanwhile would take the stop away from us. */
    pthread_mutex_t *stop_lock;
};

enum recording_method { METHOD_PERF, METHOD_STOPS, METHOD_PROC };

/* Times are in nanoseconds, and instants on the monotonic clock. */
struct recording {
    struct recording_plan plan;
    enum recording_method method;
    char *refusal; /* why there are no perf events, if threads are stopped instead */
    pid_t pid;
    char command[16];
    struct tasks tasks;
    struct feed feed;
    struct time_tally tally;
    uint64_t begun, begun_on_calendar, ended;
    uint64_t last_look, next_look, next_search;
    uint64_t rounds, late_rounds, own_time_after_round;
    bool has_stepped;
    unsigned short seed[3];
    uint64_t sampled, counted; /* events: those that the samples stand for, and all of them */
    struct machine_times machine_at_start, machine_at_end;
    uint64_t period, shortest_period; /* for new threads */
    uint64_t stops, failed_stops, stopped_time;
};

static inline uint64_t recording_period(const struct recording *recording) {
    return event_kind_period(recording->plan.event, recording->plan.hz);
}

static inline bool recording_samples_by_looks(const struct recording *recording) {
    return recording->plan.kind != RECORD_EVENTS || recording->method != METHOD_PERF;
}

#endif
