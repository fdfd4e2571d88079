/* The name and the times in /proc/PID/stat. All times are in nanoseconds. */
#ifndef HEAPPROF_TARGET_STAT_FILE_H
#define HEAPPROF_TARGET_STAT_FILE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct cpu_times {
    uint64_t user, kernel;
};

static inline uint64_t cpu_times_sum(struct cpu_times times) {
    return times.user + times.kernel;
}

struct stat_file {
    char name[16];
    struct cpu_times own, children; /* the children are those that it has waited for */
    uint64_t age;
};

/* Returns the unit to which /proc rounds times down. */
uint64_t stat_file_tick(void);
/* Reads that of one thread, or of the whole process if `thread` is 0. */
bool stat_file_read(struct stat_file *file, pid_t pid, pid_t thread);

#endif
