/* The kernel's figures for a process's resident set. Safe inside malloc and signal handlers. */
#ifndef HEAPPROF_BASE_RESIDENT_H
#define HEAPPROF_BASE_RESIDENT_H

#include <stdbool.h>
#include <stdint.h>

/* total = anonymous + file + shared. What is swapped out is not resident. */
enum resident_figure {
    RESIDENT_TOTAL,
    RESIDENT_ANONYMOUS,
    RESIDENT_FILE,
    RESIDENT_SHARED,
    RESIDENT_SWAP,
    RESIDENT_PEAK, /* the highest total so far */
    RESIDENT_FIGURES,
};

/* Nothing is known of a zeroed struct. Old kernels and gVisor give only some figures. */
struct resident_reading {
    uint64_t time; /* milliseconds since the process began */
    uint64_t bytes[RESIDENT_FIGURES];
    uint32_t known; /* a bit for each figure */
};

static inline bool resident_knows(const struct resident_reading *reading,
                                  enum resident_figure figure) {
    return reading->known & 1U << figure;
}

static inline void resident_set(struct resident_reading *reading, enum resident_figure figure,
                                uint64_t bytes) {
    reading->bytes[figure] = bytes;
    reading->known |= 1U << figure;
}

/* Takes the figures from whole lines of a /proc/PID/status. */
void resident_parse(struct resident_reading *reading, const char *lines);

/* Reads this process's figures, with openat, pread64 and close. Block signals first, or a handler
 * that jumps away would leave a descriptor open. */
struct resident_reading resident_read_own(uint64_t time);

#endif
