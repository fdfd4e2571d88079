/* The calls by which an allocator gets and returns memory. Anyone else's go straight on. These
 * never start the library, and until it has started they go to the kernel. */
#include "runtime/allocator_watch.h"
#include "runtime/startup.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CALLER __builtin_return_address(0)

extern void *__sbrk(intptr_t change); /* NOLINT(bugprone-reserved-identifier): glibc's */

static NOINLINE void *watched_mmap(void *hint, size_t size, int protection, int flags,
                                   int descriptor, off_t offset, mmap_function *map,
                                   const void *caller) {
    void *memory = map ? map(hint, size, protection, flags, descriptor, offset)
                       : (void *)syscall(SYS_mmap, hint, size, (long)protection, (long)flags,
                                         (long)descriptor, offset);
    if (memory != MAP_FAILED) {
        allocator_watch_report(caller, MEMORY_MAPPED, (uintptr_t)memory, size);
    }
    return memory;
}

#define DEFINE_MMAP(name)                                                                          \
    EXPORT void *name(void *hint, size_t size, int protection, int flags, int descriptor,          \
                      off_t offset) {                                                              \
        if (allocator_watch_wants(CALLER) || UNLIKELY(!next.name)) {                               \
            return watched_mmap(hint, size, protection, flags, descriptor, offset, next.name,      \
                                CALLER);                                                           \
        }                                                                                          \
        return next.name(hint, size, protection, flags, descriptor, offset);                       \
    }

DEFINE_MMAP(mmap)
DEFINE_MMAP(mmap64)

EXPORT int munmap(void *memory, size_t size) {
    if (allocator_watch_wants(CALLER)) {
        allocator_watch_report(CALLER, MEMORY_LEAVING, (uintptr_t)memory, size);
    }
    return next.munmap ? next.munmap(memory, size) : (int)syscall(SYS_munmap, memory, size);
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
