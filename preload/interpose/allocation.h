/* What the slow paths of all allocation hooks do around the real call:
 *
 *   ticket = allocation_begin(size);
 *   block = next.something(size);
 *   return allocation_end(ticket, block, size, UNWIND_CALLER());
 *
 * Safe inside malloc and signal handlers. */
#ifndef HEAPPROF_INTERPOSE_ALLOCATION_H
#define HEAPPROF_INTERPOSE_ALLOCATION_H

#include "sample/sampler.h"

/* Call this for an allocation that countdown_take found due. Starts the library if need be. */
struct sampler_ticket allocation_begin(size_t size);

void allocation_record(struct sampler_ticket ticket, struct sampler_block block, size_t size,
                       const struct unwind_registers *caller);

/* Returns the block. */
void *allocation_record_block(struct sampler_ticket ticket, void *block, size_t size,
                              const struct unwind_registers *caller);

static ALWAYS_INLINE void *allocation_end(struct sampler_ticket ticket, void *block, size_t size,
                                          struct unwind_registers caller) {
    return allocation_record_block(ticket, block, size, &caller);
}

/* Settles a resize of the block in `removal`, which gave `result`. Returns the `born` of the
 * new block's ticket. */
uint64_t allocation_settle_resize(const struct sampler_removal *removal, const void *result,
                                  size_t size);

#endif
