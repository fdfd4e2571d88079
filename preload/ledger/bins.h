/* How a process's life is cut into bins of time, for the history. Times are in milliseconds since
 * the process began. Safe anywhere.
 *
 * A scale has a fixed number of bins to each doubling of the uptime, so its bins widen as the
 * process ages, and only its newest bins are kept. The coarse scale covers all of the run but its
 * first 2%. The two finer ones cover the recent past: after 30 days, the last 3 days in bins of 2
 * hours and the last 5 hours in bins of 9 minutes. Each edge of a coarser scale is an edge of the
 * finer ones. */
#ifndef HEAPPROF_LEDGER_BINS_H
#define HEAPPROF_LEDGER_BINS_H

#include <stdbool.h>
#include <stdint.h>

#define BIN_SCALES 3
#define BINS_KEPT (96 + 32 + 32)
/* This is 34 years. Later times count as this one. */
#define BIN_LAST_TIME ((UINT64_C(1) << 40) - 1)

static const struct bin_scale {
    uint32_t bits;       /* log2 of the bins to a doubling */
    uint32_t kept;       /* how many of the newest bins matter */
    uint32_t first_time; /* it starts when its bins are wide enough that few blocks outlive one */
    uint32_t first_bin;  /* the bins of all scales have distinct numbers, below 2^17 */
    uint32_t first_slot; /* among the BINS_KEPT */
} BIN_SCALE[BIN_SCALES] = {
    {4, 96, 0, 1, 0}, {8, 32, 1 << 10, 1 << 10, 96}, {12, 32, 1 << 16, 10 << 10, 96 + 32}};

static inline uint32_t bin_at(const struct bin_scale *scale, uint64_t time) {
    unsigned shift =
        63 - (unsigned)__builtin_clzll(time | UINT64_C(1) << scale->bits) - scale->bits;
    return scale->first_bin + (shift << scale->bits) + (uint32_t)(time >> shift);
}

static inline uint64_t bin_start(const struct bin_scale *scale, uint32_t bin) {
    uint32_t number = bin - scale->first_bin;
    unsigned shift = number >> scale->bits > 1 ? (number >> scale->bits) - 1 : 0;
    return (uint64_t)(number - (shift << scale->bits)) << shift;
}

static inline const struct bin_scale *bin_scale_of(uint32_t bin) {
    return &BIN_SCALE[(bin >= BIN_SCALE[1].first_bin) + (bin >= BIN_SCALE[2].first_bin)];
}

/* The oldest bin that still matters at this time. It is later than the present one if the scale has
 * not started yet. */
static inline uint32_t bin_oldest_kept(const struct bin_scale *scale, uint64_t time) {
    uint32_t first = bin_at(scale, scale->first_time);
    uint32_t end = bin_at(scale, time) + 1;
    return end > first + scale->kept ? end - scale->kept : first;
}

/* From the monotonic clock. */
static inline uint64_t bin_time(uint64_t origin, uint64_t now) {
    uint64_t time = now > origin ? (now - origin) / 1000000 : 0;
    return time < BIN_LAST_TIME ? time : BIN_LAST_TIME;
}

#endif
