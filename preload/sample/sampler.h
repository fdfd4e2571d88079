/* The slow path: recording a sampled block, and its end.
 * Lock-free, and safe inside malloc and signal handlers. errno is left alone. */
#ifndef HEAPPROF_SAMPLE_SAMPLER_H
#define HEAPPROF_SAMPLE_SAMPLER_H

#include "ledger/ledger.h"
#include "unwind/unwind.h"

/* A ticket is taken before the allocator is called, and handed in after. */
struct sampler_ticket {
    uint32_t rate; /* 0 if the allocation is no sample */
    uint32_t earlier_samples;
    uint64_t born; /* 0, or when the block that this one replaces was counted as freed */
};

struct sampler_block {
    uint64_t key;      /* in the ledger */
    uintptr_t address; /* in the filter */
};

static inline struct sampler_block sampler_heap_block(const void *address) {
    return (struct sampler_block){(uintptr_t)address, (uintptr_t)address};
}

static inline struct sampler_block sampler_pool_block(const void *address) {
    return (struct sampler_block){ledger_pool_key((uintptr_t)address), (uintptr_t)address};
}

/* A block that has left the ledger's table but is not yet counted as freed. */
struct sampler_removal {
    uint64_t ledger_serial; /* 0 if the block was no sample */
    uintptr_t address;
    struct ledger_block block;
    uint64_t absent_since; /* for a resize: the time given to ledger_begin_absence, or 0 */
};

/* Call this for each allocation that countdown_take found due. */
struct sampler_ticket sampler_take_ticket(uint64_t size);
/* Returns the time of the sample, or 0 if none was recorded. */
uint64_t sampler_record(struct sampler_ticket ticket, struct sampler_block block, uint64_t size,
                        const struct unwind_registers *caller);

/* Call this when filter_may_hold is true of a block, before its allocator can reuse it. */
void sampler_free(struct sampler_block block);

/* Call these before and after the allocator resizes a block. The second returns the time at which
 * it counted the old block as freed, or 0. */
void sampler_begin_resize(struct sampler_block block, struct sampler_removal *removal);
uint64_t sampler_end_resize(const struct sampler_removal *removal, bool was_freed);

#endif
