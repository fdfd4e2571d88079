/* Time in nanoseconds. Safe inside malloc and signal handlers. */
#ifndef HEAPPROF_BASE_CLOCK_H
#define HEAPPROF_BASE_CLOCK_H

#include "base/compiler.h"

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define CLOCK_MILLISECOND UINT64_C(1000000)
#define CLOCK_SECOND UINT64_C(1000000000)

/* This is clock_gettime, unless start-up has chosen another function. */
extern HIDDEN int (*clock_source)(clockid_t clock, struct timespec *time);
/* This is true if clock_source is known to be libc's own function. */
extern HIDDEN bool clock_is_real;

static inline struct timespec clock_timespec(uint64_t nanoseconds) {
    return (struct timespec){(time_t)(nanoseconds / CLOCK_SECOND),
                             (long)(nanoseconds % CLOCK_SECOND)};
}

static inline uint64_t clock_nanoseconds(struct timespec time) {
    return (uint64_t)time.tv_sec * CLOCK_SECOND + (uint64_t)time.tv_nsec;
}

static inline uint64_t clock_read(clockid_t clock) {
    struct timespec now = {0};
    clock_source(clock, &now);
    return clock_nanoseconds(now);
}

static inline uint64_t clock_monotonic(void) {
    return clock_read(CLOCK_MONOTONIC);
}

static inline uint64_t clock_calendar(void) {
    return clock_read(CLOCK_REALTIME);
}

#endif
