/* The history of the resident set: one reading for each of the newest bins of the coarse scale.
 * Lock-free, and safe inside malloc and signal handlers.
 *
 * A reading takes several words, and `heapprof run` writes them from outside too. So each word is
 * stamped with the reading's time, and a reader passes over a cell whose stamps differ. Nothing
 * depends on the order of the words, so all access to them is relaxed. */
#ifndef HEAPPROF_LEDGER_RESIDENT_LOG_H
#define HEAPPROF_LEDGER_RESIDENT_LOG_H

#include "base/resident.h"
#include "ledger/handle.h"

#define RESIDENT_LOG_CELLS 96

/* Each word is the low 24 bits of the time << 40 | a value. The first value is the time. The others
 * are KiB plus 1, or 0 if the figure is not known. */
struct resident_cell {
    _Atomic uint64_t time, figures[RESIDENT_FIGURES];
};

/* The record that the header's `resident` refers to. */
struct resident_log {
    record_tag tag;
    struct resident_cell cells[RESIDENT_LOG_CELLS];
};

/* Returns the ledger's log, and makes it if need be. Returns NULL if the ledger is full. */
struct resident_log *resident_log_require(struct ledger *ledger);
/* The reading takes the place of any other in its bin. One without a total is dropped. */
void resident_log_add(struct ledger *ledger, const struct resident_reading *reading);

/* These two are the parts of that, for a writer outside the process. */
size_t resident_log_index(uint64_t time);
void resident_log_fill(struct resident_cell *cell, const struct resident_reading *reading);

/* Returns when the next bin begins. Both times are in milliseconds since the process began. */
uint64_t resident_log_next_time(uint64_t time);

/* Writes up to RESIDENT_LOG_CELLS readings, oldest first, and returns how many. The log may be
 * NULL. */
size_t resident_log_read(const struct resident_log *log, struct resident_reading *readings);

#endif
