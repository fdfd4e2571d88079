/* The buffers into which the kernel writes perf records: one for each CPU. */
#ifndef HEAPPROF_CPU_RINGS_H
#define HEAPPROF_CPU_RINGS_H

#include "support/memory.h"

#include <linux/perf_event.h>
#include <poll.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Every record has these: a sample at its start, and any other at its end. */
#define RINGS_STAMP_TYPES (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID)
struct record_stamp {
    uint32_t pid, thread;
    uint64_t time, event_id;
};

struct ring {
    int cpu, descriptor;
    struct perf_event_mmap_page *page;
    /* While it is drained: what must be read, what may be, and the time of the next record. */
    uint64_t goal, head, time;
};

/* A zeroed struct has none. */
struct rings {
    VECTOR(struct ring) all;
    size_t size;
    uint64_t *scratch;
};

/* Returns a descriptor, or -1. */
int rings_open_event(const struct perf_event_attr *attributes, pid_t thread, int cpu);
/* Returns an event that reports nothing, and is not inherited. */
struct perf_event_attr rings_idle_event(void);

/* Each is as near to `size` as the limit on locked memory allows. Returns 0 or an errno, which is
 * ENOMEM if that limit is too low. Close them after a failure too. */
int rings_open(struct rings *rings, size_t size);
void rings_close(struct rings *rings);

/* Sleeps until a ring is filling, or the monotonic clock has reached the deadline. It does not need
 * any ring. Returns whether `wake` has had one of its events. */
bool rings_wait(const struct rings *rings, uint64_t deadline, struct pollfd wake);

typedef void rings_reader(void *context, const struct perf_event_header *record,
                          const struct record_stamp *stamp);
/* Reads the records of all CPUs in the order of their times. */
void rings_drain(struct rings *rings, rings_reader *read_record, void *context);

#endif
