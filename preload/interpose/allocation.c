#include "interpose/allocation.h"

#include "runtime/startup.h"
#include "runtime/triggers.h"
#include "sample/countdown.h"

struct sampler_ticket allocation_begin(size_t size) {
    if (UNLIKELY(!startup_ensure())) {
        countdown_bytes = startup_progress() == STARTUP_DECLINED ? UINT64_MAX : 0;
        return (struct sampler_ticket){0};
    }
    return sampler_take_ticket(size);
}

void allocation_record(struct sampler_ticket ticket, struct sampler_block block, size_t size,
                       const struct unwind_registers *caller) {
    uint64_t now = sampler_record(ticket, block, size, caller);
    if (now != 0) {
        triggers_after_sample(now);
    }
}

void allocation_release(struct sampler_block block) {
    struct sampler_removal removal;
    sampler_remove(block, &removal);
    sampler_count_free(&removal);
}

void allocation_settle_resize(const struct sampler_removal *removal, const void *result,
                              size_t size) {
    /* A resize to 0 frees the block and may return NULL. */
    if (result || size == 0) {
        sampler_count_free(removal);
    } else {
        sampler_restore(removal);
    }
}
