/* Marks the stretches in which a thread holds a pointer to the ledger with signals allowed. A
 * handler may fork there, and the child, which comes back to that stretch, must not have unmapped
 * its parent's ledger. Safe inside malloc and signal handlers. */
#ifndef HEAPPROF_SAMPLE_BUSY_H
#define HEAPPROF_SAMPLE_BUSY_H

#include "base/assertion.h"
#include "base/compiler.h"

#include <stdatomic.h>
#include <stdint.h>

extern HIDDEN THREAD_LOCAL volatile uint32_t busy_depth;

/* Call this before process_ledger. Returns how many stretches this one lies within. */
static inline uint32_t busy_begin(void) {
    uint32_t outer = busy_depth++;
    atomic_signal_fence(memory_order_seq_cst);
    return outer;
}

static inline void busy_end(void) {
    atomic_signal_fence(memory_order_seq_cst);
    ASSERT(busy_depth > 0);
    busy_depth--;
}

#endif
