#include "ledger/resident_log.h"

#include "ledger/bins.h"
#include "ledger/extents.h"

#define VALUE_BITS 40
#define LARGEST_VALUE ((UINT64_C(1) << VALUE_BITS) - 1)

_Static_assert(BIN_LAST_TIME >> VALUE_BITS == 0, "a time must fit in a word");
_Static_assert(sizeof(struct resident_log) == 5384, "a new layout needs a new kind of record");

struct resident_log *resident_log_require(struct ledger *ledger) {
    _Atomic ledger_ref *link = &ledger_header(ledger)->resident;
    /* This is rare, so it is sequentially consistent. The exchange pairs with the acquire in
     * reader_find_resident_log. */
    ledger_ref ref = atomic_load(link);
    if (ref == 0) {
        ledger_ref fresh = extents_allocate(ledger, RECORD_RESIDENT, sizeof(struct resident_log));
        ref = atomic_compare_exchange_strong(link, &ref, fresh) ? fresh : ref;
    }
    /* A child that was forked without handlers may have put it in an extent that is new to us. */
    return ref != 0 && ledger_extent(ledger, ref >> LEDGER_REF_EXTENT_SHIFT)
               ? ledger_record(ledger, ref)
               : NULL;
}

size_t resident_log_index(uint64_t time) {
    return bin_at(&BIN_SCALE[0], time) % RESIDENT_LOG_CELLS;
}

uint64_t resident_log_next_time(uint64_t time) {
    return bin_start(&BIN_SCALE[0], bin_at(&BIN_SCALE[0], time) + 1);
}

void resident_log_fill(struct resident_cell *cell, const struct resident_reading *reading) {
    uint64_t stamp = reading->time << VALUE_BITS;
    atomic_store_explicit(&cell->time, stamp | reading->time, memory_order_relaxed);
    for (enum resident_figure figure = 0; figure < RESIDENT_FIGURES; figure++) {
        uint64_t kibibytes = reading->bytes[figure] >> 10;
        bool fits = resident_knows(reading, figure) && kibibytes < LARGEST_VALUE;
        atomic_store_explicit(&cell->figures[figure], stamp | (fits ? kibibytes + 1 : 0),
                              memory_order_relaxed);
    }
}

void resident_log_add(struct ledger *ledger, const struct resident_reading *reading) {
    struct resident_log *log =
        resident_knows(reading, RESIDENT_TOTAL) ? resident_log_require(ledger) : NULL;
    if (log) {
        resident_log_fill(&log->cells[resident_log_index(reading->time)], reading);
    }
}

static bool read_cell(const struct resident_cell *cell, struct resident_reading *reading) {
    uint64_t first = atomic_load_explicit(&cell->time, memory_order_relaxed);
    *reading = (struct resident_reading){first & LARGEST_VALUE};
    uint64_t stamp = reading->time << VALUE_BITS;
    bool is_whole = (first & ~LARGEST_VALUE) == stamp;
    for (enum resident_figure figure = 0; figure < RESIDENT_FIGURES; figure++) {
        uint64_t word = atomic_load_explicit(&cell->figures[figure], memory_order_relaxed);
        is_whole &= (word & ~LARGEST_VALUE) == stamp;
        if (word & LARGEST_VALUE) {
            resident_set(reading, figure, ((word & LARGEST_VALUE) - 1) << 10);
        }
    }
    return is_whole && resident_knows(reading, RESIDENT_TOTAL);
}

size_t resident_log_read(const struct resident_log *log, struct resident_reading *readings) {
    size_t count = 0;
    for (size_t i = 0; log && i < RESIDENT_LOG_CELLS; i++) {
        struct resident_reading reading;
        if (read_cell(&log->cells[i], &reading)) {
            size_t place = count++;
            for (; place > 0 && readings[place - 1].time > reading.time; place--) {
                readings[place] = readings[place - 1];
            }
            readings[place] = reading;
        }
    }
    return count;
}
