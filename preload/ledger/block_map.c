#include "ledger/block_map.h"

#include "base/system.h"
#include "ledger/extents.h"

#define INDEX_SIZE (BLOCK_MAP_INDEX_SLOTS * sizeof(uint64_t))
/* Leaves are never given back, and the table takes less room for blocks that lie far apart. So the
 * map stops growing at this share of the cap, and a small cap has better uses. */
#define SHARE_OF_CAP 4
#define LEAST_CAP ((uint64_t)64 << 20)

void block_map_start(struct ledger *ledger) {
    if (atomic_load(&ledger->leaves) || ledger_header(ledger)->memory_cap < LEAST_CAP) {
        return;
    }
    _Atomic uint64_t *none = NULL;
    _Atomic uint64_t *index = system_map(INDEX_SIZE);
    if (index && !atomic_compare_exchange_strong(&ledger->leaves, &none, index)) {
        system_unmap(index, INDEX_SIZE);
    }
}

void block_map_destroy(struct ledger *ledger) {
    if (ledger->leaves) {
        system_unmap(ledger->leaves, INDEX_SIZE);
    }
}

static struct ledger_leaf *take_leaf(struct ledger *ledger) {
    uint64_t number = atomic_fetch_add(&ledger->leaf_count, 1);
    uint64_t room = ledger_header(ledger)->memory_cap / SHARE_OF_CAP;
    for (unsigned extent = LEDGER_FIRST_MAP_EXTENT;
         extent < LEDGER_EXTENTS_IN_USE && ledger_extent_size(extent) <= room; extent++) {
        size_t count = ledger_extent_size(extent) / sizeof(struct ledger_leaf);
        if (number < count) {
            struct ledger_leaf *leaves = (void *)extents_require(ledger, extent);
            if (!leaves) {
                break;
            }
            return leaves + number;
        }
        number -= count;
        room -= ledger_extent_size(extent);
    }
    atomic_store(&ledger->has_all_leaves, true);
    return NULL;
}

/* This is rare, so it is all sequentially consistent. A thread that loses the race for a slot
 * leaves its leaf empty. */
NOINLINE struct ledger_place *block_map_add_leaf(struct ledger *ledger, uint64_t key) {
    _Atomic uint64_t *slot = ledger->leaves ? &ledger->leaves[block_map_slot(key)] : NULL;
    uint64_t region = key / BLOCK_MAP_REGION_SPAN;
    if (!slot || *slot != 0 || ledger->has_all_leaves || key < LEDGER_LEAF_SPAN ||
        region >> (64 - BLOCK_MAP_REGION_SHIFT) != 0) {
        return NULL;
    }
    struct ledger_leaf *leaf = take_leaf(ledger);
    uint64_t address = (uintptr_t)leaf / alignof(struct ledger_leaf);
    if (leaf && address >> BLOCK_MAP_REGION_SHIFT == 0) {
        leaf->start = key - key % LEDGER_LEAF_SPAN;
        atomic_compare_exchange_strong(slot, &(uint64_t){0},
                                       region << BLOCK_MAP_REGION_SHIFT | address);
    }
    return block_map_find(ledger, key);
}

/* Returns false if the place is empty or changed under us. */
static bool read_place(const struct ledger_place *place, uint64_t *word, uint64_t *not_born) {
    *not_born = atomic_load_explicit(&place->not_born, memory_order_acquire);
    *word = atomic_load_explicit(&place->block, memory_order_acquire);
    return *word != 0 && *not_born != 0 &&
           *not_born == atomic_load_explicit(&place->not_born, memory_order_acquire);
}

void block_map_visit(void *extent, size_t size,
                     void (*visit)(void *context, const struct ledger_block *block),
                     void *context) {
    const struct ledger_leaf *leaves = extent;
    for (size_t number = 0; number < size / sizeof *leaves; number++) {
        uint64_t start = leaves[number].start;
        for (size_t i = 0; start != 0 && i < COUNT_OF(leaves->places); i++) {
            uint64_t word;
            uint64_t not_born;
            if (read_place(&leaves[number].places[i], &word, &not_born)) {
                struct ledger_block block =
                    block_map_unpack(ledger_place_key(start, i, word), word, not_born);
                visit(context, &block);
            }
        }
    }
}
