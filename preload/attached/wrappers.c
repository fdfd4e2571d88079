/* A hook is on the function itself, so the allocator's own calls of it come here too: glibc's
 * realloc jumps to its malloc, for one. The countdown is therefore held around each call, as
 * runtime/layering.h explains. Only a known allocator's malloc does without that.
 *
 * No hooked function has more than five arguments, all in registers, so one signature serves. */
#include "attached/wrappers.h"

#include "interpose/allocation.h"
#include "runtime/gauge_watch.h"
#include "sample/countdown.h"
#include "sample/filter.h"
#include "sample/lease.h"
#include "sample/process.h"
#include "unwind/fork_gate.h"

#include <sys/mman.h>

#define WORDS uintptr_t first, uintptr_t second, uintptr_t third, uintptr_t fourth, uintptr_t fifth
typedef void *original_function(WORDS);
#define PARAMETERS WORDS, original_function *original
#define PASS_ON first, second, third, fourth, fifth

/* An allocation of this many times the rate is sampled for certain. */
#define CERTAIN_FACTOR 64

static ALWAYS_INLINE void *call_with_hold(PARAMETERS) {
    uint64_t left = countdown_hold();
    void *result = original(PASS_ON);
    countdown_resume(left);
    return result;
}

#define DEFINE_ALLOCATION(name, size)                                                              \
    static NOINLINE void *due_##name(PARAMETERS) {                                                 \
        struct sampler_ticket ticket = lease_take_ticket(size);                                    \
        return allocation_end(ticket, call_with_hold(PASS_ON, original), size, UNWIND_CALLER());   \
    }                                                                                              \
    static void *wrap_##name(PARAMETERS) {                                                         \
        return UNLIKELY(countdown_take(size)) ? due_##name(PASS_ON, original)                      \
                                              : call_with_hold(PASS_ON, original);                 \
    }

DEFINE_ALLOCATION(malloc, first)
DEFINE_ALLOCATION(calloc, first *second)
DEFINE_ALLOCATION(memalign, second)

/* An exception would skip the end of a hold. So this one is only long enough for an inner call of
 * the same size. A certain sample needs none, since a block is never recorded twice. */
static ALWAYS_INLINE void *call_new(PARAMETERS) {
    uint64_t left = countdown_bytes;
    countdown_bytes = first / CERTAIN_FACTOR < process_rate() ? 2 * first + CERTAIN_FACTOR : left;
    void *block = original(PASS_ON);
    countdown_resume(left);
    return block;
}

static NOINLINE void *due_new(PARAMETERS) {
    struct sampler_ticket ticket = lease_take_ticket(first);
    return allocation_end(ticket, call_new(PASS_ON, original), first, UNWIND_CALLER());
}

static void *wrap_new(PARAMETERS) {
    return UNLIKELY(countdown_take(first)) ? due_new(PASS_ON, original)
                                           : call_new(PASS_ON, original);
}

static int wrap_posix_memalign(PARAMETERS) {
    struct sampler_ticket ticket =
        countdown_take(third) ? lease_take_ticket(third) : (struct sampler_ticket){0};
    int error = (int)(intptr_t)call_with_hold(PASS_ON, original);
    if (UNLIKELY(ticket.rate != 0) && error == 0) {
        allocation_end(ticket, *(void **)first, third, UNWIND_CALLER());
    }
    return error;
}

static ALWAYS_INLINE void *resize(PARAMETERS, size_t size, bool is_due) {
    struct sampler_ticket ticket = is_due ? lease_take_ticket(size) : (struct sampler_ticket){0};
    struct sampler_removal removal;
    sampler_begin_resize(sampler_heap_block((void *)first), &removal);
    void *block = call_with_hold(PASS_ON, original);
    ticket.born = allocation_settle_resize(&removal, block, size);
    return allocation_end(ticket, block, size, UNWIND_CALLER());
}

static NOINLINE void *due_realloc(PARAMETERS) {
    return resize(PASS_ON, original, second, true);
}

static NOINLINE void *realloc_of_sample(PARAMETERS) {
    return resize(PASS_ON, original, second, false);
}

static void *wrap_realloc(PARAMETERS) {
    return UNLIKELY(countdown_take(second))   ? due_realloc(PASS_ON, original)
           : UNLIKELY(filter_may_hold(first)) ? realloc_of_sample(PASS_ON, original)
                                              : call_with_hold(PASS_ON, original);
}

static void *wrap_reallocarray(PARAMETERS) {
    size_t size;
    return __builtin_mul_overflow(second, third, &size)
               ? original(PASS_ON)
               : resize(PASS_ON, original, size, countdown_take(size));
}

/* Counting a free twice does no harm, since the second look-up does not find the block. */
static void *wrap_free(PARAMETERS) {
    sampler_free(sampler_heap_block((void *)first));
    return original(PASS_ON);
}

/* This takes the place of fork handlers, which could not be taken away again. A child samples
 * nothing, since the kernel has wiped its state. */
static pid_t wrap_fork(PARAMETERS) {
    if (lease_check() == 0) {
        return (pid_t)(intptr_t)original(PASS_ON);
    }
    gauge_watch_before_fork();
    fork_gate_close();
    pid_t child = (pid_t)(intptr_t)original(PASS_ON);
    if (child == 0) {
        fork_gate_inherit();
    } else {
        fork_gate_open();
        gauge_watch_after_fork_in_parent();
    }
    return child;
}

void wrappers_list(uint64_t wrappers[SHAPE_COUNT]) {
    wrappers[SHAPE_DUE_MALLOC] = (uintptr_t)due_malloc;
    wrappers[SHAPE_MALLOC] = (uintptr_t)wrap_malloc;
    wrappers[SHAPE_NEW] = (uintptr_t)wrap_new;
    wrappers[SHAPE_CALLOC] = (uintptr_t)wrap_calloc;
    wrappers[SHAPE_MEMALIGN] = (uintptr_t)wrap_memalign;
    wrappers[SHAPE_POSIX_MEMALIGN] = (uintptr_t)wrap_posix_memalign;
    wrappers[SHAPE_REALLOC] = (uintptr_t)wrap_realloc;
    wrappers[SHAPE_REALLOCARRAY] = (uintptr_t)wrap_reallocarray;
    wrappers[SHAPE_FREE] = (uintptr_t)wrap_free;
    wrappers[SHAPE_FORK] = (uintptr_t)wrap_fork;
    /* The library is loaded with RTLD_DEEPBIND, so these are those of interpose/mappings.c. */
    wrappers[SHAPE_MMAP] = (uintptr_t)mmap;
    wrappers[SHAPE_MUNMAP] = (uintptr_t)munmap;
    wrappers[SHAPE_MREMAP] = (uintptr_t)mremap;
    wrappers[SHAPE_MPROTECT] = (uintptr_t)mprotect;
}
