/* A site's counters, and the order that keeps "allocated minus freed" from going below zero.
 * Private to the ledger. */
#ifndef HEAPPROF_LEDGER_TALLY_H
#define HEAPPROF_LEDGER_TALLY_H

#include "base/counter.h"
#include "ledger/format.h"

static inline void tally_add(struct ledger_tally *tally, uint64_t objects, uint64_t bytes) {
    /* Pairs with the acquire in tally_load: whoever sees a free then sees its allocation. */
    counter_add_to_both(&tally->objects, objects, &tally->bytes, bytes);
}

/* Load what was freed before what was allocated. */
static inline uint64_t tally_load(const _Atomic uint64_t *counter) {
    return atomic_load_explicit(counter, memory_order_acquire);
}

static inline uint64_t tally_live_bytes(const struct ledger_site *site) {
    uint64_t freed = tally_load(&site->freed_soon.bytes) + tally_load(&site->freed_late.bytes);
    return tally_load(&site->allocated.bytes) - freed;
}

/* Returns whether the site has freed no more than it has allocated. */
static inline bool tally_is_sound(const struct ledger_site *site) {
    uint64_t objects =
        tally_load(&site->freed_soon.objects) + tally_load(&site->freed_late.objects);
    return objects <= tally_load(&site->allocated.objects) && (int64_t)tally_live_bytes(site) >= 0;
}

#endif
