#include "ledger/extents.h"

#include "base/system.h"
#include "ledger/file.h"

/* From this level on, a look-up would usually miss the processor's page table cache without huge
 * pages. It takes some 50,000 live samples to get here. */
#define FIRST_HUGE_LEVEL 4

static uint64_t total_size(uint64_t extents) {
    uint64_t total = 0;
    for (; extents != 0; extents &= extents - 1) {
        total += ledger_extent_size((unsigned)__builtin_ctzll(extents));
    }
    return total;
}

/* Charges the extent to the cap, once, however many threads race for it. */
static bool charge_to_cap(struct ledger_header *header, unsigned extent) {
    /* Relaxed order is enough, since the set of granted extents publishes no memory. */
    uint64_t granted = atomic_load_explicit(&header->granted_extents, memory_order_relaxed);
    uint64_t wanted;
    do {
        wanted = granted | UINT64_C(1) << extent;
        if (total_size(wanted) > header->memory_cap) {
            return false;
        }
    } while (!atomic_compare_exchange_weak_explicit(&header->granted_extents, &granted, wanted,
                                                    memory_order_relaxed, memory_order_relaxed));
    return true;
}

char *extents_require(struct ledger *ledger, unsigned extent) {
    char *present = ledger_extent(ledger, extent);
    if (present || (extent != 0 && !charge_to_cap(ledger_header(ledger), extent))) {
        return present;
    }
    LEDGER_ASSERT(ledger, extent == 0 || total_size(ledger_header(ledger)->granted_extents) <=
                                             ledger_header(ledger)->memory_cap);
    char *fresh = ledger->path ? file_map_extent(ledger, extent) : NULL;
    if (!fresh) {
        if (!(fresh = system_map(ledger_extent_size(extent)))) {
            return NULL;
        }
        /* A child starts its own ledger, so a fork need not copy this one's page tables. */
        system_wipe_on_fork(fresh, ledger_extent_size(extent));
        if (extent >= LEDGER_RECORD_EXTENTS + FIRST_HUGE_LEVEL) {
            system_prefer_huge_pages(fresh, ledger_extent_size(extent));
        }
    }
    /* Pairs with the acquire in ledger_extent. */
    if (atomic_compare_exchange_strong_explicit(&ledger->extents[extent], &present, fresh,
                                                memory_order_acq_rel, memory_order_acquire)) {
        return fresh;
    }
    system_unmap(fresh, ledger_extent_size(extent));
    return present;
}

ledger_ref extents_allocate(struct ledger *ledger, size_t size) {
    _Atomic ledger_ref *cursor = &ledger_header(ledger)->next_record;
    ledger_ref units = (ledger_ref)((size + LEDGER_REF_UNIT - 1) / LEDGER_REF_UNIT);
    /* Relaxed order is enough, since the cursor only hands out room. Linking a record in is what
     * publishes it. */
    ledger_ref next = atomic_load_explicit(cursor, memory_order_relaxed);
    ledger_ref ref;
    do {
        ref = next;
        unsigned extent = ref >> LEDGER_REF_EXTENT_SHIFT;
        if (ledger_ref_offset(ref + units) > ledger_extent_size(extent)) {
            ref = ++extent << LEDGER_REF_EXTENT_SHIFT;
        }
        if (extent == LEDGER_RECORD_EXTENTS || !extents_require(ledger, extent)) {
            return 0;
        }
    } while (!atomic_compare_exchange_weak_explicit(cursor, &next, ref + units,
                                                    memory_order_relaxed, memory_order_relaxed));
    LEDGER_ASSERT(ledger, ledger_ref_offset(ref) + size <=
                              ledger_extent_size(ref >> LEDGER_REF_EXTENT_SHIFT));
    return ref;
}
