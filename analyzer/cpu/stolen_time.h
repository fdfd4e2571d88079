/* Perf events count for as long as a thread has a CPU. The scheduler leaves out what a hypervisor
 * takes meanwhile, and on some kernels what interrupts take. All times are in nanoseconds. */
#ifndef HEAPPROF_CPU_STOLEN_TIME_H
#define HEAPPROF_CPU_STOLEN_TIME_H

#include <stdint.h>

/* These are sums over all CPUs, from the machine's start. The first includes the second. */
struct machine_times {
    uint64_t busy, stolen;
};

/* Both are 0 if /proc/stat cannot be read. */
struct machine_times stolen_time_read(void);
/* Returns a high estimate of how much of `counted` was stolen between the two readings. */
uint64_t stolen_time_in(uint64_t counted, struct machine_times from, struct machine_times to);

#endif
