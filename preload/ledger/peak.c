#include "ledger/peak.h"

/* Gives a lane's credit back to the header, and returns how much that was. */
static uint64_t return_credit(struct ledger *ledger, struct ledger_lane *lane) {
    uint64_t credit = atomic_load_explicit(&lane->credit, memory_order_relaxed);
    while (credit != 0 && !counter_replace(&lane->credit, &credit, 0, memory_order_relaxed)) {
    }
    if (credit != 0) {
        counter_add(&ledger_header(ledger)->charged_bytes, -credit, memory_order_relaxed);
    }
    return credit;
}

void peak_refund(struct ledger *ledger, struct ledger_lane *lane) {
    return_credit(ledger, lane);
}

void peak_charge(struct ledger *ledger, uint64_t bytes) {
    struct ledger_header *header = ledger_header(ledger);
    uint64_t peak = ledger_peak_bytes(ledger);
    uint64_t live = counter_add(&header->charged_bytes, bytes, memory_order_relaxed) + bytes;
    if (live <= peak) {
        return;
    }
    uint32_t lanes = atomic_load_explicit(&ledger->last_lane, memory_order_relaxed) + 1;
    for (uint32_t i = 0; i < lanes; i++) {
        live -= return_credit(ledger, &ledger->lanes[i]);
    }
    /* The comparison is signed, since the credit of later frees may have come in too. */
    while ((int64_t)live > (int64_t)peak &&
           !counter_replace(&header->peak_bytes, &peak, live, memory_order_relaxed)) {
    }
}

/* A writer that races with this one shifts the share by its own block at most. One that was held up
 * before the exchange saves nothing; only one that stops just after it can save an old share. */
void peak_save_share(struct ledger_site *site, uint64_t stamp, uint64_t peak) {
    ASSERT(stamp < peak);
    uint64_t live = tally_live_bytes(site);
    for (uint64_t seen = stamp; seen == stamp;) {
        if (counter_replace(&site->peak_stamp, &seen, peak, memory_order_relaxed)) {
            atomic_store_explicit(&site->live_at_peak, live, memory_order_relaxed);
            return;
        }
    }
}
