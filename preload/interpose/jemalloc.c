/* jemalloc's own entry points, which only libheapprof-jemalloc.so has: programs take their presence
 * to mean that jemalloc is there.
 *
 * A child process inherits the preload and may lack jemalloc, so each has a fallback made of the
 * standard functions. Flags that name an arena or a cache mean nothing to those. */
#include "bind/exports.h"
#include "interpose/allocation.h"
#include "runtime/startup.h"
#include "sample/allocator_pages.h"
#include "sample/countdown.h"
#include "sample/filter.h"

#include <malloc.h>
#include <string.h>

#define FLAG_LOG_ALIGNMENT 0x3f
#define FLAG_ZERO 0x40

typedef void *mallocx_function(size_t size, int flags);
typedef void *rallocx_function(void *block, size_t size, int flags);
typedef size_t xallocx_function(void *block, size_t size, size_t extra, int flags);
typedef void dallocx_function(void *block, int flags);
typedef void sdallocx_function(void *block, size_t size, int flags);

EXPORT mallocx_function mallocx;
EXPORT rallocx_function rallocx;
EXPORT xallocx_function xallocx;
EXPORT dallocx_function dallocx;
EXPORT sdallocx_function sdallocx;

static void *fallback_mallocx(size_t size, int flags) {
    size_t alignment = (size_t)1 << (flags & FLAG_LOG_ALIGNMENT);
    void *block = next.memalign(alignment > 16 ? alignment : 16, size);
    return block && (flags & FLAG_ZERO) ? memset(block, 0, malloc_usable_size(block)) : block;
}

static void *fallback_rallocx(void *old, size_t size, int flags) {
    void *block = fallback_mallocx(size, flags);
    if (block) {
        size_t old_size = malloc_usable_size(old);
        memcpy(block, old, old_size < size ? old_size : size);
        next.free(old);
    }
    return block;
}

static size_t fallback_xallocx(void *block, size_t size, size_t extra, int flags) {
    (void)size, (void)extra, (void)flags;
    return malloc_usable_size(block);
}

static void fallback_dallocx(void *block, int flags) {
    (void)flags;
    next.free(block);
}

static void fallback_sdallocx(void *block, size_t size, int flags) {
    (void)size;
    fallback_dallocx(block, flags);
}

/* Relaxed order is enough, since threads that race to look a function up store the same address. */
static COLD void *look_up(void *_Atomic *known, const char *name, void *fallback) {
    startup_ensure();
    void *address = exports_find_behind(name).address;
    atomic_store_explicit(known, address ? address : fallback, memory_order_relaxed);
    return address ? address : fallback;
}

#define DEFINE_NEXT(name)                                                                          \
    static inline name##_function *next_##name(void) {                                             \
        static void *_Atomic known;                                                                \
        void *address = atomic_load_explicit(&known, memory_order_relaxed);                        \
        return LIKELY(address) ? address : look_up(&known, #name, fallback_##name);                \
    }

DEFINE_NEXT(mallocx)
DEFINE_NEXT(rallocx)
DEFINE_NEXT(xallocx)
DEFINE_NEXT(dallocx)
DEFINE_NEXT(sdallocx)

static struct sampler_ticket take_ticket_if_due(size_t size) {
    return countdown_take(size) ? allocation_begin(size) : (struct sampler_ticket){0};
}

static NOINLINE void *sampled_mallocx(size_t size, int flags) {
    struct sampler_ticket ticket = allocation_begin(size);
    return allocation_end(ticket, next_mallocx()(size, flags), size, UNWIND_CALLER());
}

void *mallocx(size_t size, int flags) {
    return (UNLIKELY(countdown_take(size)) ? sampled_mallocx : next_mallocx())(size, flags);
}

void *rallocx(void *old, size_t size, int flags) {
    struct sampler_ticket ticket = take_ticket_if_due(size);
    struct sampler_removal removal = {0};
    allocator_pages_count_resize(1);
    if (filter_may_hold((uintptr_t)old)) {
        sampler_begin_resize(sampler_heap_block(old), &removal);
    }
    void *block = next_rallocx()(old, size, flags);
    ticket.born = allocation_settle_resize(&removal, block, size);
    allocation_end(ticket, block, size, UNWIND_CALLER());
    allocator_pages_count_resize(-1);
    return block;
}

/* The block never moves, so the ledger's update can wait until we know whether its size has
 * changed. */
size_t xallocx(void *block, size_t size, size_t extra, int flags) {
    size_t before = malloc_usable_size(block);
    size_t after = next_xallocx()(block, size, extra, flags);
    if (after != before) {
        size_t used = after > size && after - size > extra ? size + extra : after;
        allocator_pages_count_resize(1);
        sampler_free(sampler_heap_block(block));
        allocation_end(take_ticket_if_due(used), block, used, UNWIND_CALLER());
        allocator_pages_count_resize(-1);
    }
    return after;
}

void dallocx(void *block, int flags) {
    if (UNLIKELY(filter_may_hold((uintptr_t)block))) {
        sampler_free(sampler_heap_block(block));
    }
    next_dallocx()(block, flags);
}

void sdallocx(void *block, size_t size, int flags) {
    if (UNLIKELY(filter_may_hold((uintptr_t)block))) {
        sampler_free(sampler_heap_block(block));
    }
    next_sdallocx()(block, size, flags);
}
