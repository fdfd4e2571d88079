/* Time stands still until the program moves it. Link with -rdynamic. */
#ifndef FAKE_CLOCK_H
#define FAKE_CLOCK_H

#include <time.h>

#define MILLISECOND 1000000L
#define SECOND (1000 * MILLISECOND)

#ifndef FAKE_CLOCK_START
#define FAKE_CLOCK_START (5000 * SECOND)
#endif

static long elapsed;
static long elapsed_each_reading;

/* NOLINTNEXTLINE(misc-definitions-in-headers): one file a program */
int clock_gettime(clockid_t clock, struct timespec *time) {
    elapsed += elapsed_each_reading;
    long now = elapsed + (clock == CLOCK_REALTIME ? 4000000000 * SECOND : FAKE_CLOCK_START);
    time->tv_sec = now / SECOND;
    time->tv_nsec = now % SECOND;
    return 0;
}

#endif
