/* Why the kernel gives us no perf events, and what the user can do about it. */
#ifndef HEAPPROF_CPU_EVENT_REFUSAL_H
#define HEAPPROF_CPU_EVENT_REFUSAL_H

#include "cpu/event_kind.h"

#include <stdbool.h>

/* Returns false, with an error, if a seccomp filter would kill us for asking for an event. */
bool event_refusal_check_filter(void);
/* Records the error for an errno of rings_open or of perf_event_open, and returns false. */
bool event_refusal_record(const struct event_kind *kind, int error);

#endif
