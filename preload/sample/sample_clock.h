/* The time of a sample or its free. Safe inside malloc and signal handlers. */
#ifndef HEAPPROF_SAMPLE_SAMPLE_CLOCK_H
#define HEAPPROF_SAMPLE_SAMPLE_CLOCK_H

#include "base/clock.h"

/* This is about 10 microseconds, and the finest time that a profile reports is a millisecond. */
#define SAMPLE_CLOCK_FRESH_TICKS 32768

/* This clock is for samples that come all the time. The real clock waits for every earlier
 * instruction, the host's cache misses included, so a reading serves again while the processor's
 * counter has barely moved. */
static inline uint64_t sample_clock_recent(void) {
#ifdef __x86_64__
    static THREAD_LOCAL volatile struct { uint64_t ticks, time; } last;
    if (LIKELY(clock_is_real)) {
        uint64_t ticks_now = __builtin_ia32_rdtsc();
        if (UNLIKELY(ticks_now - last.ticks >= SAMPLE_CLOCK_FRESH_TICKS)) {
            last.time = clock_monotonic();
            last.ticks = ticks_now;
        }
        return last.time;
    }
#endif
    return clock_monotonic();
}

#endif
