/* Keeping the allocator's note and its charts, which let a scan tell the allocator's memory from
 * the program's. Lock-free, and safe inside malloc and signal handlers. errno is left alone. */
#ifndef HEAPPROF_SAMPLE_ALLOCATOR_PAGES_H
#define HEAPPROF_SAMPLE_ALLOCATOR_PAGES_H

#include "base/compiler.h"
#include "ledger/allocator_note.h"

#include <stdbool.h>
#include <stddef.h>

extern HIDDEN struct allocator_note allocator_note;

struct allocator_sizes {
    size_t (*usable_size)(void *block);
    /* It aligns a block by moving its start within a larger one, so that less of it is usable. */
    bool aligns_by_offset;
};

/* Call these at start-up. `sees_all_calls` is whether each of the allocator's calls for memory will
 * be reported. The second is only for a process in which every block is to be sampled. */
void allocator_pages_start(bool sees_all_calls);
void allocator_pages_start_measuring(uint64_t clock_origin, struct allocator_sizes sizes);

/* Only a scan acts on the order of changes, and it stops every thread. So all access is relaxed. */
static inline bool allocator_pages_are_measured(void) {
    return UNLIKELY(atomic_load_explicit(&allocator_note.whole_since, memory_order_relaxed) != 0);
}

/* Call this before a block may go unsampled. It ends the measuring for good. */
static inline void allocator_pages_stop_measuring(void) {
    atomic_store_explicit(&allocator_note.whole_since, 0, memory_order_relaxed);
}

/* Call these while the allocator has the memory: after it maps it, and before it unmaps it. The
 * first takes the pages that lie wholly in the range, and the second all that the range touches. */
void allocator_pages_add(uintptr_t start, uintptr_t end);
void allocator_pages_remove(uintptr_t start, uintptr_t end);

void allocator_pages_measure(void *block);

/* `change` is 1 before a block leaves the ledger to be resized, and -1 once it is back. */
static inline void allocator_pages_count_resize(int change) {
    if (allocator_pages_are_measured()) {
        atomic_fetch_add(&allocator_note.resizes, (uint64_t)change);
    }
}

#endif
