#include "interpose/allocation.h"

#include "dump/bypass.h"
#include "runtime/allocator_watch.h"
#include "runtime/gauge_watch.h"
#include "runtime/startup.h"
#include "runtime/triggers.h"
#include "sample/allocator_pages.h"
#include "sample/countdown.h"

HOT_PATH struct sampler_ticket allocation_begin(size_t size) {
    if (UNLIKELY(!startup_ensure())) {
        countdown_bytes = startup_progress() == STARTUP_DECLINED ? UINT64_MAX : 0;
        return (struct sampler_ticket){0};
    }
    struct sampler_ticket ticket = sampler_take_ticket(size);
    if (bypass_is_suspected()) {
        /* So the first malloc, if one comes, takes the slow path. A fresh gap is as good as what is
         * left of an old one. */
        countdown_reset();
    }
    return ticket;
}

static ALWAYS_INLINE void record(struct sampler_ticket ticket, struct sampler_block block,
                                 size_t size, const struct unwind_registers *caller) {
    /* An allocator that takes a block for itself may hold a lock that asking for a size needs. */
    if (allocator_pages_are_measured() && block.key == block.address &&
        !allocator_watch_wants((const void *)caller->ip)) {
        allocator_pages_measure((void *)block.address);
    }
    uint64_t now = sampler_record(ticket, block, size, caller);
    if (now != 0) {
        /* A pool's code may run where the allocator may not be called. */
        if (block.key == block.address) {
            gauge_watch_after_sample(now, caller);
        }
        triggers_after_sample(now);
    }
}

NOINLINE void allocation_record(struct sampler_ticket ticket, struct sampler_block block,
                                size_t size, const struct unwind_registers *caller) {
    record(ticket, block, size, caller);
}

/* Exact mode gets a copy of the code, from which the compiler has dropped all other cases. */
HOT void *allocation_record_block(struct sampler_ticket ticket, void *block, size_t size,
                                  const struct unwind_registers *caller) {
    if (LIKELY(ticket.rate == 1)) {
        record((struct sampler_ticket){1, ticket.earlier_samples, ticket.born},
               sampler_heap_block(block), size, caller);
    } else {
        allocation_record(ticket, sampler_heap_block(block), size, caller);
    }
    return block;
}

uint64_t allocation_settle_resize(const struct sampler_removal *removal, const void *result,
                                  size_t size) {
    /* A resize to 0 frees the block and may return NULL. */
    return sampler_end_resize(removal, result || size == 0);
}
