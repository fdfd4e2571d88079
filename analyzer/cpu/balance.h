/* Making a recording's rows add up to what was measured. docs/cpu.md explains why. */
#ifndef HEAPPROF_CPU_BALANCE_H
#define HEAPPROF_CPU_BALANCE_H

#include "cpu/time_tally.h"

/* What has been added under [unsampled] and under [kernel], and the total that they are part of. */
struct balance_rest {
    double unsampled, kernel, total;
};

/* Adds rows for the part of the total that no sample stands for: up to `kernel` of it under
 * [kernel], and the rest under [unsampled]. */
struct balance_rest balance_add_rest(struct time_tally *tally, double total, double kernel,
                                     double period);
/* Multiplies all rows, which must not all be 0, so that they add up to the total. */
void balance_scale(struct time_tally *tally, double total);
/* Fits the rows of each thread name to the CPU time that the looks have measured for that name. So
 * they get none of the time of threads that no look has found. */
void balance_stops(struct time_tally *tally, double total);
/* Turns the CPU time of the running rows into time on the clock. The result is of those rows. */
struct balance_rest balance_wall(struct time_tally *tally, bool has_kernel_samples, double period);

#endif
