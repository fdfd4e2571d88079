/* The C allocator's entry points. Each tests one thing and jumps to the next allocator; all else
 * is in a function of its own, so that the fast path needs no stack frame. */
#include "dump/bypass.h"
#include "interpose/allocation.h"
#include "runtime/startup.h"
#include "sample/allocator_pages.h"
#include "sample/countdown.h"
#include "sample/filter.h"

#include <malloc.h>
#include <stdlib.h>

static HOT void *sampled_malloc(size_t size) {
    bypass_rule_out();
    struct sampler_ticket ticket = allocation_begin(size);
    return allocation_end(ticket, next.malloc(size), size, UNWIND_CALLER());
}

EXPORT void *malloc(size_t size) {
    return UNLIKELY(countdown_take(size)) ? sampled_malloc(size) : next.malloc(size);
}

static NOINLINE void sampled_free(void *block) {
    sampler_free(sampler_heap_block(block));
    next.free(block);
}

EXPORT void free(void *block) {
    if (UNLIKELY(filter_may_hold((uintptr_t)block))) {
        sampled_free(block);
    } else {
        next.free(block);
    }
}

static NOINLINE void *sampled_calloc(size_t count, size_t size) {
    struct sampler_ticket ticket = allocation_begin(count * size);
    return allocation_end(ticket, next.calloc(count, size), count * size, UNWIND_CALLER());
}

/* If the product overflows, the call fails and nothing is recorded. The bytes that it took off the
 * countdown do no harm: what is left of an exponential gap is exponential. */
EXPORT void *calloc(size_t count, size_t size) {
    return UNLIKELY(countdown_take(count * size)) ? sampled_calloc(count, size)
                                                  : next.calloc(count, size);
}

/* A resize counts as a free and a new allocation of the whole new size. */
static NOINLINE void *sampled_realloc(void *old, size_t size, bool due) {
    struct sampler_ticket ticket = due ? allocation_begin(size) : (struct sampler_ticket){0};
    struct sampler_removal removal;
    allocator_pages_count_resize(1);
    sampler_begin_resize(sampler_heap_block(old), &removal);
    void *block = next.realloc(old, size);
    ticket.born = allocation_settle_resize(&removal, block, size);
    allocation_end(ticket, block, size, UNWIND_CALLER());
    allocator_pages_count_resize(-1);
    return block;
}

/* Lua and others make most of their blocks this way. */
static NOINLINE void *sampled_first_realloc(size_t size) {
    struct sampler_ticket ticket = allocation_begin(size);
    return allocation_end(ticket, next.realloc(NULL, size), size, UNWIND_CALLER());
}

EXPORT void *realloc(void *old, size_t size) {
    if (UNLIKELY(countdown_take(size))) {
        return old ? sampled_realloc(old, size, true) : sampled_first_realloc(size);
    }
    return UNLIKELY(filter_may_hold((uintptr_t)old)) ? sampled_realloc(old, size, false)
                                                     : next.realloc(old, size);
}

static NOINLINE int sampled_posix_memalign(void **block, size_t alignment, size_t size) {
    struct sampler_ticket ticket = allocation_begin(size);
    int error = next.posix_memalign(block, alignment, size);
    allocation_end(ticket, error == 0 ? *block : NULL, size, UNWIND_CALLER());
    return error;
}

EXPORT int posix_memalign(void **block, size_t alignment, size_t size) {
    return UNLIKELY(countdown_take(size)) ? sampled_posix_memalign(block, alignment, size)
                                          : next.posix_memalign(block, alignment, size);
}

/* These two take a pointer to the function's entry in `next`, which start-up may not have filled
 * yet. */

static NOINLINE void *sampled_aligned(size_t alignment, size_t size,
                                      void *(*const *allocate)(size_t, size_t)) {
    struct sampler_ticket ticket = allocation_begin(size);
    return allocation_end(ticket, (*allocate)(alignment, size), size, UNWIND_CALLER());
}

static NOINLINE void *sampled_paged(size_t size, void *(*const *allocate)(size_t)) {
    struct sampler_ticket ticket = allocation_begin(size);
    return allocation_end(ticket, (*allocate)(size), size, UNWIND_CALLER());
}

EXPORT void *aligned_alloc(size_t alignment, size_t size) {
    return UNLIKELY(countdown_take(size)) ? sampled_aligned(alignment, size, &next.aligned_alloc)
                                          : next.aligned_alloc(alignment, size);
}

EXPORT void *memalign(size_t alignment, size_t size) {
    return UNLIKELY(countdown_take(size)) ? sampled_aligned(alignment, size, &next.memalign)
                                          : next.memalign(alignment, size);
}

EXPORT void *valloc(size_t size) {
    return UNLIKELY(countdown_take(size)) ? sampled_paged(size, &next.valloc) : next.valloc(size);
}

EXPORT void *pvalloc(size_t size) {
    return UNLIKELY(countdown_take(size)) ? sampled_paged(size, &next.pvalloc) : next.pvalloc(size);
}
