/* The fast path of malloc: each thread counts the bytes to its next sample.
 * Safe inside malloc and signal handlers. */
#ifndef HEAPPROF_SAMPLE_COUNTDOWN_H
#define HEAPPROF_SAMPLE_COUNTDOWN_H

#include "base/compiler.h"

#include <stdbool.h>
#include <stdint.h>

/* At 0 every allocation is due, even one of no bytes. That is so in exact mode, and in a thread
 * that has yet to allocate. */
extern HIDDEN THREAD_LOCAL uint64_t countdown_bytes;

/* Returns whether this allocation is due. If it is, countdown_restart must follow. */
static ALWAYS_INLINE bool countdown_take(uint64_t size) {
#ifdef __x86_64__
    /* Compilers spend three more instructions on the plain form. */
    bool due;
    __asm__("subq %2, %0" : "+m"(countdown_bytes), "=@ccbe"(due) : "r"(size));
    return due;
#else
    uint64_t before = countdown_bytes;
    countdown_bytes = before - size;
    return before <= size;
#endif
}

/* From the one call to the other, none of this thread's allocations is due or counts towards the
 * next sample. The second takes what the first returned. */
static ALWAYS_INLINE uint64_t countdown_hold(void) {
    uint64_t left = countdown_bytes;
    countdown_bytes = UINT64_MAX;
    return left;
}

static ALWAYS_INLINE void countdown_resume(uint64_t left) {
    countdown_bytes = left;
}

/* Sets the next gap. Returns the rate at which the allocation that was due has been sampled, or 0
 * if it is no sample after all. */
uint32_t countdown_restart(uint64_t size);

/* Makes this thread draw a fresh gap at its next allocation. */
void countdown_reset(void);

/* Has this thread go on for a while without a sample. */
void countdown_pause(void);

/* Sets the rate. This thread follows at once, and the others at their next sample. A rate of 0
 * pauses sampling. */
void countdown_set_rate(uint32_t rate);

/* Returns a random number from this thread's generator, which countdown_restart has seeded. */
uint64_t countdown_random(void);

#endif
