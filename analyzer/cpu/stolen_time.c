#include "cpu/stolen_time.h"

#include "base/system.h"
#include "target/stat_file.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Time is stolen in bursts, so our threads may have lost this many times the machine's average. */
#define UNEVENNESS 4

/* These are the columns of the first line, as proc(5) gives them. */
enum { USER, NICE, KERNEL, IDLE, IO_WAIT, INTERRUPTS, SOFT_INTERRUPTS, STEAL, COLUMNS };

struct machine_times stolen_time_read(void) {
    char text[256] = "";
    system_read_text("/proc/stat", text, sizeof text);
    char *next = text + strcspn(text, " ");
    uint64_t times[COLUMNS];
    for (int column = 0; column < COLUMNS; column++) {
        times[column] = strtoull(next, &next, 10) * stat_file_tick();
    }
    uint64_t stolen = times[INTERRUPTS] + times[SOFT_INTERRUPTS] + times[STEAL];
    return (struct machine_times){times[USER] + times[NICE] + times[KERNEL] + stolen, stolen};
}

uint64_t stolen_time_in(uint64_t counted, struct machine_times from, struct machine_times to) {
    if (to.stolen <= from.stolen || to.busy <= from.busy) {
        return 0;
    }
    double share = fmin(UNEVENNESS * (double)counted / (double)(to.busy - from.busy), 1);
    return (uint64_t)fmin(share * (double)(to.stolen - from.stolen), (double)counted);
}
