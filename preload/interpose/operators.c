/* C++'s new and delete. Each goes one of two routes, chosen at its first call:
 *
 *   straight on   the next one calls malloc or free, as libstdc++'s do, and is counted there
 *   counted       the next one is the allocator's own, as in jemalloc, and bypasses our malloc
 *
 * A C program has no next one. There ours are withdrawn: see bind/operator_symbols.h.
 *
 * All forms have at most three arguments, all in registers, so one signature serves for each of
 * new and delete. The form rides along as a fourth. */
#include "bind/exports.h"
#include "bind/operator_symbols.h"
#include "interpose/allocation.h"
#include "runtime/startup.h"
#include "sample/countdown.h"
#include "sample/filter.h"

#include <malloc.h>
#include <string.h>

struct form;
typedef void *new_function(size_t size, uintptr_t second, uintptr_t third, struct form *form);
typedef void delete_function(void *block, uintptr_t second, uintptr_t third, struct form *form);

struct form {
    /* `route` is stored with release, after `target`, and loaded with acquire. Threads that race to
     * choose store the same values. The fields are not _Atomic, which clang cannot initialise with
     * a function. */
    void *route;
    void *target;
    const char *symbol;
};

static void *target_of(struct form *form) {
    return __atomic_load_n(&form->target, __ATOMIC_RELAXED);
}

static void *route_of(struct form *form) {
    return __atomic_load_n(&form->route, __ATOMIC_ACQUIRE);
}

static void set_route(struct form *form, void *route, void *target) {
    __atomic_store_n(&form->target, target, __ATOMIC_RELAXED);
    __atomic_store_n(&form->route, route, __ATOMIC_RELEASE);
}

static NOINLINE void *sampled_new(size_t size, uintptr_t second, uintptr_t third,
                                  struct form *form) {
    struct sampler_ticket ticket = allocation_begin(size);
    void *block = ((new_function *)target_of(form))(size, second, third, form);
    return allocation_end(ticket, block, size, UNWIND_CALLER());
}

static void *counted_new(size_t size, uintptr_t second, uintptr_t third, struct form *form) {
    new_function *allocate = UNLIKELY(countdown_take(size)) ? (void *)sampled_new : target_of(form);
    return allocate(size, second, third, form);
}

static NOINLINE void sampled_delete(void *block, uintptr_t second, uintptr_t third,
                                    struct form *form) {
    sampler_free(sampler_heap_block(block));
    ((delete_function *)target_of(form))(block, second, third, form);
}

static void counted_delete(void *block, uintptr_t second, uintptr_t third, struct form *form) {
    delete_function *release =
        UNLIKELY(filter_may_hold((uintptr_t)block)) ? (void *)sampled_delete : target_of(form);
    release(block, second, third, form);
}

/* These two stand in where the process has no C++ runtime at all, so there is nothing to throw. */

static void *new_by_malloc(size_t size, uintptr_t second, uintptr_t third, struct form *form) {
    (void)third;
    return strstr(form->symbol, "align_val_t") ? memalign(second, size) : malloc(size);
}

static void delete_by_free(void *block, uintptr_t second, uintptr_t third, struct form *form) {
    (void)second, (void)third, (void)form;
    free(block);
}

/* With no next operator, we are called only by code that bound to ours before it was withdrawn, or
 * because it could not be withdrawn. In the second case the operator that we find may be unloaded
 * later, so it is not remembered. */
static void *route_to_any(struct form *form, void *stand_in) {
    operator_symbols_keep();
    void *found = exports_find_anywhere(form->symbol);
    if (found && operator_symbols_are_withdrawn()) {
        set_route(form, found, found);
    }
    return found ? found : stand_in;
}

static bool is_allocators_own(struct export function) {
    return function.image == exports_find_behind("malloc").image;
}

/* Some of an allocator's forms do call malloc and its kin by name, and must not count twice. */
static bool calls_our_hooks(new_function *allocate, struct form *form) {
    const size_t size = 64;
    delete_function *release =
        (delete_function *)exports_find_behind(
            strstr(form->symbol, "align_val_t") ? "_ZdlPvSt11align_val_t" : "_ZdlPv")
            .address;
    uint64_t left = countdown_hold();
    void *block = allocate(size, size, 0, form);
    bool called = countdown_bytes != UINT64_MAX;
    if (release) {
        release(block, size, 0, form);
    }
    countdown_resume(left);
    return called;
}

static COLD void *first_new(size_t size, uintptr_t second, uintptr_t third, struct form *form) {
    startup_ensure();
    struct export behind = exports_find_behind(form->symbol);
    if (!behind.address) {
        return ((new_function *)route_to_any(form, new_by_malloc))(size, second, third, form);
    }
    if (is_allocators_own(behind) && !calls_our_hooks(behind.address, form)) {
        set_route(form, counted_new, behind.address);
    } else {
        set_route(form, behind.address, behind.address);
    }
    return ((new_function *)route_of(form))(size, second, third, form);
}

/* Counting a delete twice does no harm, since the second look-up does not find the block. */
static COLD void first_delete(void *block, uintptr_t second, uintptr_t third, struct form *form) {
    startup_ensure();
    struct export behind = exports_find_behind(form->symbol);
    if (!behind.address) {
        ((delete_function *)route_to_any(form, delete_by_free))(block, second, third, form);
        return;
    }
    set_route(form, is_allocators_own(behind) ? (void *)counted_delete : behind.address,
              behind.address);
    ((delete_function *)route_of(form))(block, second, third, form);
}

#define DEFINE_NEW(symbol)                                                                         \
    EXPORT void *hook##symbol(size_t size, uintptr_t second, uintptr_t third) __asm__(#symbol);    \
    void *hook##symbol(size_t size, uintptr_t second, uintptr_t third) {                           \
        static struct form form = {first_new, NULL, #symbol};                                      \
        return ((new_function *)route_of(&form))(size, second, third, &form);                      \
    }

#define DEFINE_DELETE(symbol)                                                                      \
    EXPORT void hook##symbol(void *block, uintptr_t second, uintptr_t third) __asm__(#symbol);     \
    void hook##symbol(void *block, uintptr_t second, uintptr_t third) {                            \
        static struct form form = {first_delete, NULL, #symbol};                                   \
        ((delete_function *)route_of(&form))(block, second, third, &form);                         \
    }

NEW_FORMS(DEFINE_NEW)
DELETE_FORMS(DEFINE_DELETE)
