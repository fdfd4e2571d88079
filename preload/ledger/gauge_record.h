/* The allocator's latest gauges, in the ledger. Lock-free, and safe inside malloc and signal
 * handlers. */
#ifndef HEAPPROF_LEDGER_GAUGE_RECORD_H
#define HEAPPROF_LEDGER_GAUGE_RECORD_H

#include "base/gauge_sources.h"
#include "ledger/handle.h"

struct gauge_reading {
    uint64_t serial; /* counts from 1 */
    uint64_t time;   /* on the calendar clock, which a container shares with its host */
    uint64_t bytes[GAUGE_COUNT];
    uint64_t check; /* a hash of the rest */
};

/* The readings are overwritten by turns, so one is whole whenever the writer stops. Readers have a
 * copy, made in no certain order, and tell a torn reading by its hash. */
struct ledger_gauges {
    record_tag tag;
    struct gauge_reading readings[2];
};

/* Only one thread at a time may call this. It does nothing if the ledger is full. */
void gauge_record_write(struct ledger *ledger, uint64_t time, const uint64_t bytes[GAUGE_COUNT]);

/* Returns the latest whole reading in a copy of a ledger, or NULL. */
const struct gauge_reading *gauge_record_read(const struct ledger *ledger);

#endif
