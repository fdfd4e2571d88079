#include "cpu/event_kind.h"

#include "base/clock.h"
#include "support/error.h"

#include <linux/perf_event.h>
#include <string.h>

const struct event_kind EVENT_KINDS[] = {
    {"cpu-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, CLOCK_SECOND},
    {"page-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, 10000},
    {"cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, 3000000000},
    {"instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, 3000000000},
    {"cache-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES, 10000000},
    {"branch-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES, 10000000},
};

const struct event_kind *event_kind_named(const char *name) {
    for (size_t i = 0; i < COUNT_OF(EVENT_KINDS); i++) {
        if (strcmp(name, EVENT_KINDS[i].name) == 0) {
            return &EVENT_KINDS[i];
        }
    }
    error_record("--event takes cpu-clock, page-faults, cycles, instructions, cache-misses or "
                 "branch-misses, not '%s'",
                 name);
    return NULL;
}

static bool is_prime(uint64_t number) {
    uint64_t divisor = 2;
    while (divisor * divisor <= number && number % divisor != 0) {
        divisor++;
    }
    return divisor * divisor > number;
}

/* If a loop's count of events had a factor in common with the period, its samples would all fall on
 * a few places. */
uint64_t event_kind_period(const struct event_kind *kind, unsigned hz) {
    uint64_t period = kind->each_second / hz;
    while (kind != EVENT_CLOCK && !is_prime(period)) {
        period++;
    }
    return period;
}
