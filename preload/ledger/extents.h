/* Where a ledger's extents are in this address space, and how it gets more.
 * Lock-free, and safe inside malloc and signal handlers. */
#ifndef HEAPPROF_LEDGER_EXTENTS_H
#define HEAPPROF_LEDGER_EXTENTS_H

#include "ledger/format.h"

#include <stddef.h>

/* Threads that are sampled all the time keep out of each other's way, in lanes. */
#define LEDGER_LANES 16

struct ledger_lane {
    char margin[120];        /* processors fetch cache lines in pairs */
    _Atomic uint64_t credit; /* see peak.h */
};

/* A view of a ledger: all that is not position-independent. A missing extent is NULL. */
struct ledger {
    const char *path; /* of the state file, or NULL */
    char *_Atomic extents[LEDGER_EXTENTS];
    /* The rest is for writers only. */
    uint64_t serial; /* not 0, and not that of any ledger that this process or a parent has had */
    _Atomic uint32_t last_level, last_lane; /* the highest in use */
    struct ledger_lane lanes[LEDGER_LANES];
};

#define LEDGER_OVERFLOW_SITE                                                                       \
    ((ledger_ref)(offsetof(struct ledger_header, overflow) / LEDGER_REF_UNIT))

static inline char *extents_base(const struct ledger *ledger, unsigned extent) {
    /* Pairs with the release in extents_require. */
    return atomic_load_explicit(&ledger->extents[extent], memory_order_acquire);
}

static inline struct ledger_header *extents_header(const struct ledger *ledger) {
    return (void *)extents_base(ledger, 0);
}

static inline size_t extents_offset(ledger_ref ref) {
    return (size_t)(ref & ((1U << LEDGER_REF_EXTENT_SHIFT) - 1)) * LEDGER_REF_UNIT;
}

/* For writers, who trust what they wrote. */
static inline void *extents_record(const struct ledger *ledger, ledger_ref ref) {
    return extents_base(ledger, ref >> LEDGER_REF_EXTENT_SHIFT) + extents_offset(ref);
}

/* Levels quadruple up to a million slots, which keeps them few, and then double, which bounds
 * what is mapped ahead of need. */
static inline size_t extents_level_buckets(unsigned level) {
    return (size_t)64 << (level <= 5 ? 2 * level : level + 5);
}

/* For `last_level` and `last_lane`. Sequentially consistent, since it is rare. */
static inline void extents_raise(_Atomic uint32_t *highest, uint32_t value) {
    uint32_t present = atomic_load(highest);
    while (present < value && !atomic_compare_exchange_weak(highest, &present, value)) {
    }
}

size_t extents_size(unsigned extent);

/* Maps the extent unless it is there already. NULL if the cap or the kernel says no. */
char *extents_require(struct ledger *ledger, unsigned extent);

/* Room for a record, zeroed, or 0. */
ledger_ref extents_allocate(struct ledger *ledger, size_t size);

#endif
