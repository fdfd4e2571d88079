/* The calls that map memory. The program's are recorded, and an allocator's are charted. These
 * never start the library, and until it has started they go to the kernel. */
#include "runtime/allocator_watch.h"
#include "runtime/mapping_callers.h"
#include "runtime/python_objects.h"
#include "runtime/startup.h"
#include "runtime/triggers.h"
#include "sample/process.h"
#include "sample/space_calls.h"

#include <stdarg.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CALLER __builtin_return_address(0)

/* Older headers lack this one. */
#ifndef MREMAP_DONTUNMAP
#define MREMAP_DONTUNMAP 4
#endif

extern void *__sbrk(intptr_t change); /* NOLINT(bugprone-reserved-identifier): glibc's */

static uint64_t whole_pages(size_t size) {
    uint64_t page = (uint64_t)getpagesize();
    return (size + page - 1) & -page;
}

static uint32_t access_trait(int protection) {
    return protection & (PROT_READ | PROT_WRITE | PROT_EXEC) ? 0 : TRAIT_NO_ACCESS;
}

struct maker {
    enum mapping_caller who;
    struct call_origin origin;
};

/* This is inlined so that the stack starts at the caller of the function that it is in. */
static ALWAYS_INLINE struct maker find_maker(void) {
    struct unwind_registers caller = UNWIND_CALLER();
    struct maker maker = {mapping_callers_identify(CALLER)};
    /* Where the caller is unclear, the mapping gets no stack, and so counts as lost. */
    maker.origin = maker.who == CALLER_PROGRAM ? space_calls_find_origin(&caller)
                                               : (struct call_origin){.is_wanted = true};
    return maker;
}

static void record(struct space_change *change, struct maker maker) {
    if (maker.who != CALLER_OTHER && space_calls_record(change, maker.origin)) {
        triggers_after_sample(change->time);
    }
}

static void follow(struct space_change *change, const void *return_address) {
    if (mapping_callers_identify(return_address) != CALLER_OTHER) {
        space_calls_follow(change);
    }
}

static void chart(const void *return_address, enum memory_change change, void *start, size_t size) {
    if (allocator_watch_wants(return_address)) {
        allocator_watch_report(return_address, change, (uintptr_t)start, size);
    }
}

static ALWAYS_INLINE void *map(mmap_function *real, void *hint, size_t size, int protection,
                               int flags, int descriptor, off_t offset) {
    struct maker maker = find_maker();
    void *memory = real ? real(hint, size, protection, flags, descriptor, offset)
                        : (void *)syscall(SYS_mmap, hint, size, (long)protection, (long)flags,
                                          (long)descriptor, offset);
    if (memory != MAP_FAILED) {
        chart(CALLER, MEMORY_MAPPED, memory, size);
        bool is_arena =
            maker.origin.stack != 0 && python_objects_lie_in((uintptr_t)CALLER, size, flags);
        record(&(struct space_change){.kind = CHANGE_MAP,
                                      .traits = access_trait(protection) |
                                                (flags & MAP_NORESERVE ? TRAIT_NO_RESERVE : 0) |
                                                (is_arena ? TRAIT_ARENA : 0),
                                      .start = (uintptr_t)memory,
                                      .size = whole_pages(size)},
               maker);
    }
    return memory;
}

EXPORT void *mmap(void *hint, size_t size, int protection, int flags, int descriptor,
                  off_t offset) {
    return map(next.mmap, hint, size, protection, flags, descriptor, offset);
}

EXPORT void *mmap64(void *hint, size_t size, int protection, int flags, int descriptor,
                    off_t offset) {
    return map(next.mmap64, hint, size, protection, flags, descriptor, offset);
}

EXPORT int munmap(void *memory, size_t size) {
    chart(CALLER, MEMORY_LEAVING, memory, size);
    uint64_t last_ticket = changes_last_ticket();
    int result = next.munmap ? next.munmap(memory, size) : (int)syscall(SYS_munmap, memory, size);
    if (result == 0) {
        follow(&(struct space_change){.kind = CHANGE_UNMAP,
                                      .old_start = (uintptr_t)memory,
                                      .old_size = whole_pages(size),
                                      .last_ticket = last_ticket},
               CALLER);
    }
    return result;
}

EXPORT void *mremap(void *old, size_t old_size, size_t size, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    void *target = flags & (MREMAP_FIXED | MREMAP_DONTUNMAP) ? va_arg(rest, void *) : NULL;
    va_end(rest);
    size_t leaving = flags & MREMAP_DONTUNMAP ? 0 : old_size;
    struct maker maker = find_maker();
    chart(CALLER, MEMORY_LEAVING, old, leaving);
    uint64_t last_ticket = changes_last_ticket();
    void *memory = next.mremap
                       ? next.mremap(old, old_size, size, flags, target)
                       : (void *)syscall(SYS_mremap, old, old_size, size, (long)flags, target);
    if (memory == MAP_FAILED) {
        chart(CALLER, MEMORY_MAPPED, old, leaving);
        return memory;
    }
    chart(CALLER, MEMORY_MAPPED, memory, size);
    record(&(struct space_change){.kind = CHANGE_REMAP,
                                  .start = (uintptr_t)memory,
                                  .size = whole_pages(size),
                                  .old_start = (uintptr_t)old,
                                  .old_size = whole_pages(leaving),
                                  .last_ticket = last_ticket},
           maker);
    return memory;
}

static int follow_protection(int result, void *memory, size_t size, int protection,
                             const void *return_address) {
    if (result == 0) {
        follow(&(struct space_change){.kind = CHANGE_PROTECT,
                                      .traits = access_trait(protection),
                                      .start = (uintptr_t)memory,
                                      .size = whole_pages(size)},
               return_address);
    }
    return result;
}

EXPORT int mprotect(void *memory, size_t size, int protection) {
    int result = next.mprotect ? next.mprotect(memory, size, protection)
                               : (int)syscall(SYS_mprotect, memory, size, (long)protection);
    return follow_protection(result, memory, size, protection, CALLER);
}

EXPORT int pkey_mprotect(void *memory, size_t size, int protection, int key) {
    /* With no key, libc makes the older call, which every kernel has. */
    int result = next.pkey_mprotect ? next.pkey_mprotect(memory, size, protection, key)
                                    : (int)syscall(key == -1 ? SYS_mprotect : SYS_pkey_mprotect,
                                                   memory, size, (long)protection, (long)key);
    return follow_protection(result, memory, size, protection, CALLER);
}

EXPORT void *sbrk(intptr_t change) {
    void *(*move_break)(intptr_t) = next.sbrk ? next.sbrk : __sbrk;
    if (change == 0 || !allocator_watch_wants(CALLER)) {
        return move_break(change);
    }
    if (change < 0) {
        allocator_watch_report(CALLER, MEMORY_LEAVING, (uintptr_t)__sbrk(0) + (uintptr_t)change,
                               -(uintptr_t)change);
    }
    void *before = move_break(change);
    if (change > 0 && before != (void *)-1) {
        allocator_watch_report(CALLER, MEMORY_BREAK_RAISED, (uintptr_t)before, (uintptr_t)change);
    }
    return before;
}
