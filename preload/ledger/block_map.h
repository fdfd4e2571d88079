/* The map of live blocks, for exact mode. Private to the ledger, whose rules on keys apply.
 *
 * A block's place follows from its address, so the program's neighbouring blocks have neighbouring
 * entries, and nothing is searched. It would waste much room on large or sampled blocks. Those go
 * into the table (blocks.h), as does a block whose place is taken. */
#ifndef HEAPPROF_LEDGER_BLOCK_MAP_H
#define HEAPPROF_LEDGER_BLOCK_MAP_H

#include "base/counter.h"
#include "ledger/handle.h"

/* A heap of blocks of this size takes 16 times the room in the map that one of the smallest does.
 */
#define BLOCK_MAP_LARGEST 512
/* The index has a slot for each leaf of 2 GiB of addresses. */
#define BLOCK_MAP_INDEX_SLOTS ((size_t)1 << 18)

/* Without this call, or without memory, the map takes nothing. */
void block_map_start(struct ledger *ledger);
void block_map_destroy(struct ledger *ledger);
/* Returns NULL if the leaf cannot be had. */
struct ledger_place *block_map_add_leaf(struct ledger *ledger, uint64_t key);

/* An entry of the index is 0, or the key's region above the leaf's address over its alignment. So a
 * look-up need not touch the leaf's own start, which would be a second cache miss. */
#define BLOCK_MAP_REGION_SHIFT 44
#define BLOCK_MAP_REGION_SPAN (BLOCK_MAP_INDEX_SLOTS * LEDGER_LEAF_SPAN)

static inline size_t block_map_slot(uint64_t key) {
    return (key / LEDGER_LEAF_SPAN + key / BLOCK_MAP_REGION_SPAN * 0x1e377) % BLOCK_MAP_INDEX_SLOTS;
}

/* Returns NULL if the map has no leaf for the key. */
static ALWAYS_INLINE struct ledger_place *block_map_find(const struct ledger *ledger,
                                                         uint64_t key) {
    /* These pair with the exchanges in block_map_start and block_map_add_leaf. */
    _Atomic uint64_t *index = atomic_load_explicit(&ledger->leaves, memory_order_acquire);
    uint64_t entry =
        LIKELY(index) ? atomic_load_explicit(&index[block_map_slot(key)], memory_order_acquire) : 0;
    if (UNLIKELY(entry == 0 || entry >> BLOCK_MAP_REGION_SHIFT != key / BLOCK_MAP_REGION_SPAN)) {
        return NULL;
    }
    struct ledger_leaf *leaf =
        (void *)(entry % (UINT64_C(1) << BLOCK_MAP_REGION_SHIFT) * alignof(struct ledger_leaf));
    return &leaf->places[key % LEDGER_LEAF_SPAN / LEDGER_PLACE_SPAN];
}

/* Odd keys are no addresses, and lie far apart. */
static inline bool block_map_suits(const struct ledger_block *block) {
    return block->size <= BLOCK_MAP_LARGEST && block->bytes == block->size && block->objects == 1 &&
           block->key % 2 == 0;
}

/* Returns false if another block has the place. */
static ALWAYS_INLINE bool block_map_claim(struct ledger_place *place, uint64_t born) {
    /* Pairs with the last release in block_map_remove: the last owner is done with the place. */
    return counter_replace(&place->not_born, &(uint64_t){0}, ~born, memory_order_acq_rel);
}

static inline uint16_t block_map_mark(uint64_t key) {
    return (uint16_t)(key % LEDGER_PLACE_SPAN | LEDGER_PLACE_SPAN);
}

static ALWAYS_INLINE void block_map_publish(struct ledger_place *place,
                                            const struct ledger_block *block) {
    /* Pairs with the acquire in read_place: a visitor that sees this sees the birth. */
    atomic_store_explicit(
        &place->block, (uint64_t)block->site << 32 | block->size << 16 | block_map_mark(block->key),
        memory_order_release);
}

static inline struct ledger_block block_map_unpack(uint64_t key, uint64_t word, uint64_t not_born) {
    uint16_t size = (uint16_t)(word >> 16);
    return (struct ledger_block){key, size, ~not_born, (ledger_ref)(word >> 32), 1, size};
}

/* The loads are relaxed: the thread that added this key handed the block over through the host's
 * own synchronisation, and the mark of another key is only compared. */
static ALWAYS_INLINE bool block_map_remove(struct ledger_place *place, uint64_t key,
                                           struct ledger_block *block) {
    uint64_t word = atomic_load_explicit(&place->block, memory_order_relaxed);
    if ((uint16_t)word != block_map_mark(key)) {
        return false;
    }
    *block =
        block_map_unpack(key, word, atomic_load_explicit(&place->not_born, memory_order_relaxed));
    atomic_store_explicit(&place->block, 0, memory_order_relaxed);
    atomic_store_explicit(&place->not_born, 0, memory_order_release);
    return true;
}

/* Any thread may call this. A block that is added or removed during the visit may be missed. */
void block_map_visit(void *extent, size_t size,
                     void (*visit)(void *context, const struct ledger_block *block), void *context);

#endif
