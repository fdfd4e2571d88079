#include "target/gauges.h"

#include "ledger/gauge_record.h"

/* No address space is this large, and sums of figures below it cannot overflow. */
#define IMPOSSIBLE_BYTES (UINT64_C(1) << 52)

struct gauges gauges_make(const uint64_t bytes[GAUGE_COUNT], uint64_t age) {
    struct gauges gauges = {.age = age};
    for (int gauge = 0; gauge < GAUGE_COUNT; gauge++) {
        gauges.has[gauge] = bytes[gauge] < IMPOSSIBLE_BYTES;
        gauges.bytes[gauge] = gauges.has[gauge] ? bytes[gauge] : 0;
    }
    return gauges;
}

struct gauges gauges_in_ledger(const struct ledger_copy *copy) {
    const struct gauge_reading *reading = gauge_record_read(&copy->ledger);
    uint64_t now = clock_calendar();
    /* A reading from the future has an age that nobody knows: the clock has been set back. */
    return reading && reading->time <= now ? gauges_make(reading->bytes, now - reading->time)
                                           : (struct gauges){0};
}

void gauges_add(struct gauges *sum, const struct gauges *more) {
    for (int gauge = 0; gauge < GAUGE_COUNT; gauge++) {
        sum->has[gauge] &= more->has[gauge];
        sum->bytes[gauge] += more->bytes[gauge];
    }
    sum->age = more->age > sum->age ? more->age : sum->age;
}

bool gauges_has_any(const struct gauges *gauges) {
    bool has_any = false;
    for (int gauge = 0; gauge < GAUGE_COUNT; gauge++) {
        has_any |= gauges->has[gauge];
    }
    return has_any;
}
