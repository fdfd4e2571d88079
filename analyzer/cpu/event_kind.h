/* The perf events that can be sampled. */
#ifndef HEAPPROF_CPU_EVENT_KIND_H
#define HEAPPROF_CPU_EVENT_KIND_H

#include <stdint.h>

struct event_kind {
    const char *name;
    uint32_t type;
    uint64_t config;
    uint64_t each_second; /* about how many a busy thread has, which sets the period */
};

/* The first is CPU time, in nanoseconds. */
extern const struct event_kind EVENT_KINDS[];
#define EVENT_CLOCK (&EVENT_KINDS[0])

/* Returns NULL, with an error that lists the names, if there is none of this name. */
const struct event_kind *event_kind_named(const char *name);
/* Returns how many events one sample stands for. */
uint64_t event_kind_period(const struct event_kind *kind, unsigned hz);

#endif
