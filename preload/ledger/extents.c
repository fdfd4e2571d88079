#include "ledger/extents.h"

#include "base/system.h"
#include "ledger/file.h"

/* From this level on, a look-up would usually miss the processor's page table cache without huge
 * pages. It takes some 50,000 live samples to get here. */
#define FIRST_HUGE_LEVEL 4

/* The extents of a kind are granted in order, so a byte for each kind says which are. */
static const unsigned FIRST_OF_KIND[] = {
    [EXTENT_BLOCKS] = LEDGER_RECORD_EXTENTS, [EXTENT_LEAVES] = LEDGER_FIRST_MAP_EXTENT};

static uint64_t with_extent(uint64_t granted, unsigned extent) {
    enum extent_kind kind = ledger_extent_kind(extent);
    uint64_t present = granted >> 8 * kind & 0xff;
    uint64_t needed = extent - FIRST_OF_KIND[kind] + 1;
    return needed > present ? granted + ((needed - present) << 8 * kind) : granted;
}

static uint64_t total_size(uint64_t granted) {
    uint64_t total = 0;
    granted = with_extent(granted, 0);
    for (unsigned kind = EXTENT_RECORDS; kind <= EXTENT_LEAVES; kind++) {
        for (unsigned i = 0; i < (granted >> 8 * kind & 0xff); i++) {
            total += ledger_extent_size(FIRST_OF_KIND[kind] + i);
        }
    }
    return total;
}

/* Charges the extent to the cap, once, however many threads race for it. */
static bool charge_to_cap(struct ledger_header *header, unsigned extent) {
    /* Relaxed order is enough, since the set of granted extents publishes no memory. */
    uint64_t granted = atomic_load_explicit(&header->granted_extents, memory_order_relaxed);
    uint64_t wanted;
    do {
        wanted = with_extent(granted, extent);
        if (total_size(wanted) > header->memory_cap) {
            return false;
        }
    } while (!atomic_compare_exchange_weak_explicit(&header->granted_extents, &granted, wanted,
                                                    memory_order_relaxed, memory_order_relaxed));
    return true;
}

static char *map_private(struct ledger *ledger, unsigned extent) {
    size_t size = ledger_extent_size(extent);
    char *memory = system_map(size);
    if (!memory) {
        return NULL;
    }
    /* A child starts its own ledger, so a fork need not copy this one's page tables. */
    system_wipe_on_fork(memory, size);
    if (extent >= LEDGER_RECORD_EXTENTS + FIRST_HUGE_LEVEL && extent < LEDGER_FIRST_MAP_EXTENT) {
        system_prefer_huge_pages(memory, size);
    }
    if (!ledger_is_private(ledger)) {
        atomic_store(&ledger_header(ledger)->directory[extent].is_unfiled, true);
    }
    return memory;
}

static char *map_extent(struct ledger *ledger, unsigned extent) {
    char *memory = ledger_is_private(ledger) ? NULL : file_map_extent(ledger, extent);
    return memory ? memory : map_private(ledger, extent);
}

char *extents_require(struct ledger *ledger, unsigned extent) {
    char *present = ledger_extent(ledger, extent);
    if (present || (extent != 0 && !charge_to_cap(ledger_header(ledger), extent))) {
        return present;
    }
    LEDGER_ASSERT(ledger, extent == 0 || total_size(ledger_header(ledger)->granted_extents) <=
                                             ledger_header(ledger)->memory_cap);
    char *fresh = map_extent(ledger, extent);
    if (!fresh) {
        return NULL;
    }
    /* Every thread completes the directory's entry before it uses the extent. So a reader finds
     * each extent that is in use, even if the winner of a race has stopped halfway. The directory
     * cannot decide that race, since other processes can write to a state file. This is rare, so it
     * is all sequentially consistent. */
    char *winner = NULL;
    if (!atomic_compare_exchange_strong(&ledger->chosen[extent], &winner, fresh)) {
        system_unmap(fresh, ledger_extent_size(extent));
        fresh = winner;
    }
    struct ledger_header *header = extent == 0 ? (void *)fresh : ledger_header(ledger);
    struct ledger_directory_entry *entry = &header->directory[extent];
    atomic_store(&entry->address, (uintptr_t)fresh);
    atomic_store(&entry->size, ledger_extent_size(extent));
    atomic_store(&entry->kind, ledger_extent_kind(extent));
    /* Pairs with the acquire in ledger_extent. */
    atomic_store(&ledger->extents[extent], fresh);
    return fresh;
}

/* Room is claimed by setting its tag, so the tags of an extent never have a gap. The cursor only
 * says where to start looking, and whoever passes it moves it on. A thread that sees the cursor in
 * an extent must see that extent, so its loads and stores pair up. Linking a record in publishes
 * it. */
ledger_ref extents_allocate(struct ledger *ledger, enum record_kind kind, size_t size) {
    _Atomic ledger_ref *cursor = &ledger_header(ledger)->next_record;
    uint32_t units = (uint32_t)((size + LEDGER_REF_UNIT - 1) / LEDGER_REF_UNIT);
    ASSERT(units > 0 && size <= ledger_extent_size(0));
    /* The cursor is 0 only in a ledger that a fork has wiped. */
    for (ledger_ref ref = atomic_load_explicit(cursor, memory_order_acquire), next; ref != 0;
         ref = next) {
        unsigned extent = ref >> LEDGER_REF_EXTENT_SHIFT;
        /* A child that was forked without handlers may have moved the cursor of a state file. */
        if (!extents_require(ledger, extent)) {
            break;
        }
        uint32_t tag = 0;
        bool claimed = false;
        if (ledger_ref_offset(ref + units) <= ledger_extent_size(extent)) {
            claimed = atomic_compare_exchange_strong_explicit(
                (record_tag *)ledger_record(ledger, ref), &tag, kind << RECORD_KIND_SHIFT | units,
                memory_order_relaxed, memory_order_relaxed);
            next = ref + (claimed ? units : record_units(tag));
        } else if (++extent < LEDGER_RECORD_EXTENTS && extents_require(ledger, extent)) {
            next = extent << LEDGER_REF_EXTENT_SHIFT;
        } else {
            break;
        }
        atomic_compare_exchange_strong_explicit(cursor, &(ledger_ref){ref}, next,
                                                memory_order_release, memory_order_relaxed);
        if (claimed) {
            return ref;
        }
    }
    return 0;
}
