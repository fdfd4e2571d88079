/* One kind of perf event, on threads of other processes and on all that those go on to start. */
#ifndef HEAPPROF_CPU_EVENTS_H
#define HEAPPROF_CPU_EVENTS_H

#include "cpu/event_kind.h"
#include "cpu/rings.h"
#include "support/keyed.h"

/* A thread on which events were opened. The threads that descend from it have copies of them. */
struct event_origin {
    pid_t thread;
    uint64_t period;
    bool has_descendants;
};

/* A zeroed struct has none, and can be drained, counted and closed. */
struct events {
    const struct event_kind *kind;
    struct perf_event_attr attributes;
    bool may_hasten;
    struct rings rings;
    VECTOR(struct event_origin) origins;
    struct keyed ids;
    VECTOR(struct opened_event) opened; /* by the number of the id */
    VECTOR(int) guards;
};

/* With `may_hasten`, events_hasten may follow. Close them after a failure too. */
bool events_open(struct events *events, const struct event_kind *kind, unsigned hz,
                 bool may_hasten);
void events_close(struct events *events);

/* Each adds an origin, and returns 0 or an errno. The second covers the programs that the calling
 * thread starts, from their first instruction. */
int events_follow(struct events *events, pid_t thread);
int events_follow_children(struct events *events);

/* Returns NULL if there is no such event. The result lasts until the next origin is added. */
struct event_origin *events_origin(const struct events *events, uint64_t id);
/* Gives this period to the origins that have descendants, and to their future descendants. */
void events_hasten(struct events *events, uint64_t period);

struct event_totals {
    uint64_t count;
    uint64_t dropped; /* records; it is 0 before Linux 6.0 */
};

/* Ends the sampling. */
struct event_totals events_stop(struct events *events);

#endif
