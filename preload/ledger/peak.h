/* The largest that the live heap has been, and each site's share of that. Private to the ledger.
 *
 * One count of live bytes would have every thread fighting for its cache line. So freed bytes wait
 * in a lane as credit, which that lane's next allocations use up:
 *
 *   live = header.charged_bytes - all credit        header.charged_bytes <= header.peak_bytes
 *
 * An allocation that credit covers can therefore make no new peak. One that would break the second
 * rule calls in all credit first, and then knows how much is live.
 *
 * All access is relaxed: these figures order nothing. */
#ifndef HEAPPROF_LEDGER_PEAK_H
#define HEAPPROF_LEDGER_PEAK_H

#include "ledger/handle.h"
#include "ledger/tally.h"

/* This is the most credit that one lane keeps. Threads that race for a new peak can shift it by all
 * the lanes' credit. */
#define PEAK_MOST_CREDIT (UINT64_C(16) << 10)

void peak_charge(struct ledger *ledger, uint64_t bytes);
void peak_refund(struct ledger *ledger, struct ledger_lane *lane);
void peak_save_share(struct ledger_site *site, uint64_t stamp, uint64_t peak);

/* Call before changing a site. If this is its first change since the latest peak, what it holds
 * now is what it held then. Peaks only rise, so a peak's size serves as its stamp. */
static inline void peak_before_change(const struct ledger *ledger, struct ledger_site *site) {
    uint64_t peak = ledger_peak_bytes(ledger);
    uint64_t stamp = atomic_load_explicit(&site->peak_stamp, memory_order_relaxed);
    if (stamp < peak) {
        peak_save_share(site, stamp, peak);
    }
}

static inline void peak_count_allocated(struct ledger *ledger, const struct ledger_site *site,
                                        uint64_t bytes) {
    struct ledger_lane *lane = &ledger->lanes[site->key.lane % LEDGER_LANES];
    uint64_t credit = atomic_load_explicit(&lane->credit, memory_order_relaxed);
    if (credit < bytes ||
        !counter_replace(&lane->credit, &credit, credit - bytes, memory_order_relaxed)) {
        peak_charge(ledger, bytes);
    }
}

static inline void peak_count_freed(struct ledger *ledger, const struct ledger_site *site,
                                    uint64_t bytes) {
    struct ledger_lane *lane = &ledger->lanes[site->key.lane % LEDGER_LANES];
    if (bytes > PEAK_MOST_CREDIT / 2) {
        counter_add(&ledger_header(ledger)->charged_bytes, -bytes, memory_order_relaxed);
    } else if (counter_add(&lane->credit, bytes, memory_order_relaxed) + bytes > PEAK_MOST_CREDIT) {
        peak_refund(ledger, lane);
    }
}

#endif
