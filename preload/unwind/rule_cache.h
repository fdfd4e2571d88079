/* The rule of every frame seen so far. A frame names its module, so no entry ever goes stale.
 * Lock-free, and safe inside malloc and signal handlers. */
#ifndef HEAPPROF_UNWIND_RULE_CACHE_H
#define HEAPPROF_UNWIND_RULE_CACHE_H

#include "base/hash.h"
#include "unwind/rule.h"

#include <stdatomic.h>

struct rule_slot {
    _Atomic uint64_t frame;
    _Atomic uint64_t rule; /* 0 for a moment after `frame` is claimed */
};

/* The table uses open addressing, and is never more than half full. */
struct rule_table {
    struct rule_slot *slots;
    uint32_t mask;
    _Atomic uint32_t used;
};

extern HIDDEN struct rule_table *_Atomic rule_cache;

static inline struct rule_table *rule_cache_table(void) {
    /* Pairs with the release in `grow`. */
    return atomic_load_explicit(&rule_cache, memory_order_acquire);
}

static inline uint32_t rule_cache_hash(uint64_t frame) {
    return (uint32_t)((frame * HASH_MULTIPLIER) >> 40);
}

/* Gives RULE_NONE if the frame has no rule yet. The loads are relaxed, since a slot refers to no
 * other memory. */
static inline void rule_cache_find(const struct rule_table *table, uint64_t frame,
                                   struct rule *rule) {
    for (uint32_t index = rule_cache_hash(frame);; index++) {
        const struct rule_slot *slot = &table->slots[index & table->mask];
        uint64_t present = atomic_load_explicit(&slot->frame, memory_order_relaxed);
        if (LIKELY(present == frame) || present == 0) {
            uint64_t bits = present ? atomic_load_explicit(&slot->rule, memory_order_relaxed) : 0;
            __builtin_memcpy(rule, &bits, sizeof *rule);
            return;
        }
    }
}

/* This may forget the rule, for want of memory or in a race. It is then learnt again. */
void rule_cache_add(uint64_t frame, struct rule rule);

#endif
