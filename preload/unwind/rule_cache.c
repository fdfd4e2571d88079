#include "unwind/rule_cache.h"

#include "base/assertion.h"
#include "base/system.h"

#include <string.h>

#define FIRST_SLOTS 1024U
#define MOST_SLOTS (1U << 22)

static struct rule_slot first_slots[FIRST_SLOTS];
static struct rule_table first_table = {.slots = first_slots, .mask = FIRST_SLOTS - 1};
struct rule_table *_Atomic rule_cache = &first_table;

/* Returns false if the table is full. Access is relaxed, for the reason that rule_cache_find
 * gives. */
static bool insert(struct rule_table *table, uint64_t frame, uint64_t rule) {
    /* Room is reserved first, so that no number of racing threads can fill the last slot. */
    if (atomic_load_explicit(&table->used, memory_order_relaxed) > table->mask / 2 ||
        atomic_fetch_add_explicit(&table->used, 1, memory_order_relaxed) > table->mask / 2) {
        return false;
    }
    for (uint32_t index = rule_cache_hash(frame);; index++) {
        /* The table is never more than half full, so a probe meets a free slot by then. */
        ASSERT(index - rule_cache_hash(frame) <= table->mask / 2);
        struct rule_slot *slot = &table->slots[index & table->mask];
        uint64_t present = 0;
        if (atomic_compare_exchange_strong_explicit(&slot->frame, &present, frame,
                                                    memory_order_relaxed, memory_order_relaxed) ||
            present == frame) {
            atomic_store_explicit(&slot->rule, rule, memory_order_relaxed);
            return true;
        }
    }
}

/* The old table stays mapped, since a walk may be in it. All the old tables together are a third of
 * the newest. */
static void grow(struct rule_table *old) {
    size_t count = 4 * ((size_t)old->mask + 1);
    size_t size = sizeof(struct rule_table) + count * sizeof(struct rule_slot);
    struct rule_table *table = count <= MOST_SLOTS ? system_map(size) : NULL;
    if (!table) {
        return;
    }
    table->slots = (void *)(table + 1);
    table->mask = (uint32_t)count - 1;
    for (size_t i = 0; i <= old->mask; i++) {
        uint64_t frame = atomic_load_explicit(&old->slots[i].frame, memory_order_relaxed);
        uint64_t rule = atomic_load_explicit(&old->slots[i].rule, memory_order_relaxed);
        if (frame != 0 && rule != 0) {
            insert(table, frame, rule);
        }
    }
    /* Pairs with the acquire in rule_cache_table. */
    if (!atomic_compare_exchange_strong_explicit(&rule_cache, &old, table, memory_order_release,
                                                 memory_order_relaxed)) {
        system_unmap(table, size);
    }
}

void rule_cache_add(uint64_t frame, struct rule rule) {
    ASSERT(frame != 0 && rule.kind != RULE_NONE);
    uint64_t bits;
    memcpy(&bits, &rule, sizeof bits);
    struct rule_table *table = rule_cache_table();
    if (!insert(table, frame, bits)) {
        grow(table);
        insert(rule_cache_table(), frame, bits);
    }
}
