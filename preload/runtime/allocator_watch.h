/* Finding the allocator that replaces glibc's, and telling its calls for memory from the program's.
 *
 * An allocator may ask for memory before we start, while it holds its own locks. Starting then
 * could call it again, so such calls are kept until start-up comes. All but the two that start it
 * are safe inside malloc and signal handlers, and leave errno alone. */
#ifndef HEAPPROF_RUNTIME_ALLOCATOR_WATCH_H
#define HEAPPROF_RUNTIME_ALLOCATOR_WATCH_H

#include "base/compiler.h"

#include <stdbool.h>
#include <stdint.h>

/* The code whose calls matter. Until start-up that is all code. It changes only once, and a thread
 * that sees half of the change makes a needless report at worst. */
extern HIDDEN struct watched_code { _Atomic uintptr_t start, size; } allocator_watch_code;

/* Call this once the process has begun and its rate is set, and after mapping_callers_start. */
void allocator_watch_start(uintptr_t next_malloc);

/* Call this instead in a process that has long been running, whose pages cannot be charted. */
void allocator_watch_start_late(void);

static ALWAYS_INLINE bool allocator_watch_wants(const void *caller) {
    return UNLIKELY((uintptr_t)caller - allocator_watch_code.start < allocator_watch_code.size);
}

enum memory_change { MEMORY_MAPPED, MEMORY_BREAK_RAISED, MEMORY_LEAVING };

/* Report memory after it has come, and before it goes. */
void allocator_watch_report(const void *caller, enum memory_change change, uintptr_t start,
                            uintptr_t size);

#endif
