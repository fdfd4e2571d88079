#include "ledger/gauge_record.h"

#include "base/hash.h"
#include "ledger/extents.h"
#include "ledger/reader.h"

#include <string.h>

static uint64_t check_of(const struct gauge_reading *reading) {
    return hash_bytes(0, reading, offsetof(struct gauge_reading, check));
}

static const struct gauge_reading *latest_of(const struct ledger_gauges *record) {
    const struct gauge_reading *latest = NULL;
    for (size_t i = 0; i < COUNT_OF(record->readings); i++) {
        const struct gauge_reading *reading = &record->readings[i];
        if (reading->serial > (latest ? latest->serial : 0) &&
            reading->check == check_of(reading)) {
            latest = reading;
        }
    }
    return latest;
}

void gauge_record_write(struct ledger *ledger, uint64_t time, const uint64_t bytes[GAUGE_COUNT]) {
    _Atomic ledger_ref *link = &ledger_header(ledger)->gauges;
    ledger_ref ref = atomic_load(link);
    if (ref == 0 &&
        !(ref = extents_allocate(ledger, RECORD_GAUGES, sizeof(struct ledger_gauges)))) {
        return;
    }
    struct ledger_gauges *record = ledger_record(ledger, ref);
    const struct gauge_reading *latest = latest_of(record);
    struct gauge_reading reading = {latest ? latest->serial + 1 : 1, time};
    memcpy(reading.bytes, bytes, sizeof reading.bytes);
    reading.check = check_of(&reading);
    record->readings[reading.serial % COUNT_OF(record->readings)] = reading;
    atomic_store(link, ref);
}

const struct gauge_reading *gauge_record_read(const struct ledger *ledger) {
    ledger_ref ref = atomic_load(&ledger_header(ledger)->gauges);
    const struct ledger_gauges *record = reader_record(ledger, ref, sizeof *record);
    return ref != 0 && record ? latest_of(record) : NULL;
}
