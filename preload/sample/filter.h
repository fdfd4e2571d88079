/* The fast path of free: a counting filter that says which blocks were surely not sampled.
 * Lock-free, and safe inside malloc and signal handlers.
 *
 * All access is relaxed. A block is counted before malloc returns it, and the host's own
 * synchronisation carries that to whichever thread frees it. */
#ifndef HEAPPROF_SAMPLE_FILTER_H
#define HEAPPROF_SAMPLE_FILTER_H

#include "base/counter.h"

#define FILTER_BITS 19
#define FILTER_FACTOR 257
/* A counter counts the blocks in the ledger's table. One that reaches this value has lost its
 * count, and keeps it from then on. */
#define FILTER_STUCK 0x7f
/* This bit is set for good once a block has been in the ledger's map. */
#define FILTER_MAPPED 0x80

extern HIDDEN _Atomic uint8_t filter_counters[1 << FILTER_BITS];

/* Neighbouring addresses get neighbouring counters, so a small heap needs few cache lines. The
 * factor is odd, which spreads page-aligned addresses over all of them. */
static ALWAYS_INLINE uint32_t filter_index(uintptr_t address) {
    uint32_t product;
#ifdef __x86_64__
    /* Compilers turn this one instruction into three. */
    __asm__("imull %2, %k1, %0" : "=r"(product) : "r"(address), "i"(FILTER_FACTOR) : "cc");
#else
    product = (uint32_t)address * FILTER_FACTOR;
#endif
    return product >> (32 - FILTER_BITS);
}

static ALWAYS_INLINE bool filter_may_hold(uintptr_t address) {
    const _Atomic uint8_t *counter = &filter_counters[filter_index(address)];
#ifdef __x86_64__
    /* Compilers will not fold an atomic load into a comparison. */
    bool counted;
    __asm__ volatile("cmpb $0, %1" : "=@ccne"(counted) : "m"(*(const uint8_t *)counter));
    return counted;
#else
    return atomic_load_explicit(counter, memory_order_relaxed) != 0;
#endif
}

static inline _Atomic uint8_t *filter_counter(uintptr_t address) {
    return &filter_counters[filter_index(address)];
}

/* No counter means anything while this runs. It leaves alone the pages that are zeros already. */
void filter_clear(void);

static inline void filter_change(uintptr_t address, int change) {
    _Atomic uint8_t *counter = filter_counter(address);
    uint8_t count = atomic_load_explicit(counter, memory_order_relaxed);
    while (
        (count & FILTER_STUCK) != FILTER_STUCK &&
        !counter_replace_byte(counter, &count, (uint8_t)(count + change), memory_order_relaxed)) {
    }
}

#endif
