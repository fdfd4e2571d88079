/* A cell holds its bin and its bytes in one word and refers to nothing, so writers load cells with
 * relaxed order. Threads that race may give one bin two cells, and a reader adds them up. */
#include "ledger/history.h"

#include "base/clock.h"
#include "base/counter.h"
#include "ledger/extents.h"
#include "ledger/tally.h"

#define BYTES_MASK ((UINT64_C(1) << HISTORY_BYTES_BITS) - 1)
/* No cell counts more than its site has held at one time, and this much would not fit: 64 TiB. */
#define TOO_MANY_BYTES (UINT64_C(1) << (HISTORY_BYTES_BITS - 1))
/* A table counts as crowded when a bin finds so many cells in a row taken. */
#define MOST_PROBES 8

static uint32_t cell_count(const struct ledger_history *table) {
    return record_units(atomic_load_explicit(&table->tag, memory_order_relaxed)) - 1;
}

static bool is_vacant(uint64_t cell, uint64_t now) {
    uint32_t bin = history_cell_bin(cell);
    return (cell & BYTES_MASK) == 0 || bin < bin_oldest_kept(bin_scale_of(bin), now);
}

static ALWAYS_INLINE bool replace_cell(_Atomic uint64_t *cell, uint64_t *old, uint32_t bin,
                                       uint64_t bytes) {
    /* Pairs with the acquire in the reader, which then sees `latest_free` too. */
    return counter_replace(cell, old, (uint64_t)bin << HISTORY_BYTES_BITS | (bytes & BYTES_MASK),
                           memory_order_release);
}

/* Returns false if the table is crowded. */
static bool add_to_table(struct ledger_history *table, uint32_t slot, uint32_t bin, uint64_t change,
                         uint64_t now) {
    uint32_t count = cell_count(table);
    /* The table may have been wiped by a fork in a signal handler. */
    if (count > BINS_KEPT) {
        return true;
    }
    uint32_t probes = count == BINS_KEPT ? 1 : count < MOST_PROBES ? count : MOST_PROBES;
    for (uint32_t index = slot % count; probes-- > 0; index = index + 1 < count ? index + 1 : 0) {
        _Atomic uint64_t *cell = &table->cells[index];
        uint64_t old = atomic_load_explicit(cell, memory_order_relaxed);
        while (history_cell_bin(old) == bin || is_vacant(old, now)) {
            if (replace_cell(cell, &old, bin, (history_cell_bin(old) == bin ? old : 0) + change)) {
                return true;
            }
        }
    }
    /* In the largest table only a later bin can be in the way, and then ours is no longer kept. */
    return count == BINS_KEPT;
}

static COLD void give_up(struct ledger *ledger, struct ledger_site *site) {
    if (atomic_exchange(&site->history, LEDGER_HISTORY_LOST) != LEDGER_HISTORY_LOST) {
        ledger_count_loss(ledger, LEDGER_LOST_HISTORIES, 1);
    }
}

/* Gives the site a larger table than `crowded`, unless another thread is first. */
static COLD void add_table(struct ledger *ledger, struct ledger_site *site, ledger_ref crowded) {
    uint32_t had = crowded ? cell_count(ledger_record(ledger, crowded)) : 0;
    const uint32_t *count = HISTORY_TABLE_CELLS;
    while (*count <= had && *count < BINS_KEPT) {
        count++;
    }
    ledger_ref fresh = extents_allocate(ledger, RECORD_HISTORY,
                                        sizeof(struct ledger_history) + *count * sizeof(uint64_t));
    if (fresh) {
        ((struct ledger_history *)ledger_record(ledger, fresh))->older = crowded;
    }
    /* Pairs with the acquires in `add`, `add_anywhere` and the reader. */
    if (atomic_compare_exchange_strong_explicit(&site->history, &crowded,
                                                fresh ? fresh : LEDGER_HISTORY_LOST,
                                                memory_order_release, memory_order_relaxed) &&
        !fresh) {
        ledger_count_loss(ledger, LEDGER_LOST_HISTORIES, 1);
    }
}

static NOINLINE void add_anywhere(struct ledger *ledger, struct ledger_site *site, uint32_t slot,
                                  uint32_t bin, uint64_t change, uint64_t now) {
    for (;;) {
        ledger_ref table = atomic_load_explicit(&site->history, memory_order_acquire);
        /* A child that was forked without handlers may have put the table in an extent that only it
         * has mapped. */
        if (table == LEDGER_HISTORY_LOST ||
            !extents_require(ledger, table >> LEDGER_REF_EXTENT_SHIFT) ||
            (table != 0 && add_to_table(ledger_record(ledger, table), slot, bin, change, now))) {
            return;
        }
        add_table(ledger, site, table);
    }
}

/* As a rule the bin has its cell already, in the first place that it may have. */
static ALWAYS_INLINE void add(struct ledger *ledger, struct ledger_site *site,
                              const struct bin_scale *scale, uint32_t bin, uint64_t change,
                              uint64_t now) {
    uint32_t slot = scale->first_slot + bin % scale->kept;
    ledger_ref ref = atomic_load_explicit(&site->history, memory_order_acquire);
    if (ref > LEDGER_HISTORY_LOST && ledger_extent(ledger, ref >> LEDGER_REF_EXTENT_SHIFT)) {
        struct ledger_history *table = ledger_record(ledger, ref);
        uint32_t count = cell_count(table);
        _Atomic uint64_t *cell = &table->cells[slot < count ? slot : slot % (count + (count == 0))];
        uint64_t old = count <= BINS_KEPT ? atomic_load_explicit(cell, memory_order_relaxed) : 0;
        if (history_cell_bin(old) == bin && replace_cell(cell, &old, bin, old + change)) {
            return;
        }
    }
    add_anywhere(ledger, site, slot, bin, change, now);
}

/* Tells readers which cells may be used again from now on. The time must never fall, or lag by a
 * bin. The release of a cell orders these accesses. */
HOT_PATH void history_note_time(struct ledger *ledger, uint64_t now) {
    struct ledger_header *header = ledger_header(ledger);
    uint64_t time = header->identity.clock_origin + now * CLOCK_MILLISECOND;
    uint64_t latest = atomic_load_explicit(&header->latest_free, memory_order_relaxed);
    while (latest < time &&
           !counter_replace(&header->latest_free, &latest, time, memory_order_relaxed)) {
    }
}

void history_renew_quiet_time(struct ledger *ledger, uint64_t now) {
    const uint64_t unit = 1 << HISTORY_QUIET_BITS;
    uint64_t origin = ledger_header(ledger)->identity.clock_origin;
    uint64_t time = bin_time(origin, now);
    const struct bin_scale *finest = &BIN_SCALE[BIN_SCALES - 1];
    while (finest->first_time > time) {
        finest--;
    }
    uint64_t end = origin + bin_start(finest, bin_at(finest, time) + 1) * CLOCK_MILLISECOND;
    /* The time lies in the unit before this one, so that it is quiet from now on. */
    uint64_t start = now / unit * unit - unit;
    if (end > now &&
        start >= origin + bin_start(finest, bin_at(finest, time)) * CLOCK_MILLISECOND) {
        uint64_t units = (end - start) / unit - 1;
        atomic_store_explicit(&ledger->quiet_time, start + (units < unit ? units : unit - 1),
                              memory_order_relaxed);
    }
}

void history_record(struct ledger *ledger, struct ledger_site *site, uint64_t bytes, uint64_t born,
                    uint64_t freed) {
    ASSERT(born < freed && freed <= BIN_LAST_TIME);
    history_note_time(ledger, freed);
    if (UNLIKELY(tally_live_bytes(site) >= TOO_MANY_BYTES)) {
        give_up(ledger, site);
    }
#pragma GCC unroll 3
    for (unsigned i = BIN_SCALES; i-- > 0;) {
        const struct bin_scale *scale = &BIN_SCALE[i];
        if (freed < scale->first_time) {
            continue;
        }
        uint32_t first = bin_at(scale, born);
        uint32_t last = bin_at(scale, freed);
        /* A block that stays within one bin does so on the coarser scales too. */
        if (first == last) {
            return;
        }
        add(ledger, site, scale, last, bytes, freed);
        if (first >= bin_oldest_kept(scale, freed)) {
            add(ledger, site, scale, first, -bytes, freed);
        }
    }
}
