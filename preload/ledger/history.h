/* The record from which a reader can tell how much a site held at earlier moments. Private to the
 * ledger. Lock-free, and safe inside malloc and signal handlers.
 *
 * The blocks that are still live have their times of birth, so only freed blocks need a record.
 * When one is freed in a later bin than it was born in, its weight is added to the cell of the bin
 * of its free, and subtracted from that of its birth. At the start of a bin, then:
 *
 *   live = still live and born earlier + the sum of the cells of this bin and all later ones
 *
 * No sum needs an older bin, so a cell whose bin is no longer kept is simply used again.
 *
 * Most sites need only a few cells. A site starts with a small table and moves to a larger one when
 * that is crowded. The largest has a cell for every bin that is kept. */
#ifndef HEAPPROF_LEDGER_HISTORY_H
#define HEAPPROF_LEDGER_HISTORY_H

#include "ledger/bins.h"
#include "ledger/handle.h"

/* Each table has this many cells. */
static const uint32_t HISTORY_TABLE_CELLS[] = {3, 15, 64, BINS_KEPT};
/* This is the size of all four tables together. */
#define HISTORY_MOST_BYTES 1968

static inline uint32_t history_cell_bin(uint64_t cell) {
    return (uint32_t)(cell >> HISTORY_BYTES_BITS);
}

static inline int64_t history_cell_bytes(uint64_t cell) {
    return (int64_t)(cell << (64 - HISTORY_BYTES_BITS)) >> (64 - HISTORY_BYTES_BITS);
}

/* Most blocks are born and freed within one bin, and need no record. `quiet_time` is an instant of
 * the monotonic clock, and its low bits also say for how many units no bin begins after it. Any
 * value that it has had stays true, so access is relaxed. */
#define HISTORY_QUIET_BITS 14

static inline uint64_t history_quiet_time(const struct ledger *ledger) {
    return atomic_load_explicit(&ledger->quiet_time, memory_order_relaxed);
}

static inline bool history_is_quiet(uint64_t quiet_time, uint64_t now) {
    return (now - quiet_time) >> HISTORY_QUIET_BITS < quiet_time % (1 << HISTORY_QUIET_BITS);
}

/* Takes the monotonic clock. */
void history_renew_quiet_time(struct ledger *ledger, uint64_t now);

/* Tells a reader that has no clock to go by, as after a kill, that the history reaches this far. */
void history_note_time(struct ledger *ledger, uint64_t now);

/* Call this while the site still counts the block as live. The times are those of bins.h, and the
 * first is the earlier. The same call with `-bytes` takes the record back. */
void history_record(struct ledger *ledger, struct ledger_site *site, uint64_t bytes, uint64_t born,
                    uint64_t freed);

#endif
