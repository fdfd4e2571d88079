/* Atomic updates that spare a process with one thread the bus lock, which in exact mode would be a
 * third of all that it pays. Each is still one instruction, so a signal handler cannot come
 * between the read and the write. Safe anywhere. */
#ifndef HEAPPROF_BASE_COUNTER_H
#define HEAPPROF_BASE_COUNTER_H

#include "base/compiler.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#if defined(__x86_64__) && __has_include(<sys/single_threaded.h>)
#include <sys/single_threaded.h>
/* x86 keeps loads and stores in order, so readers in other processes lose nothing by this. */
#define IF_ALONE(...)                                                                              \
    if (LIKELY(__libc_single_threaded)) {                                                          \
        __VA_ARGS__                                                                                \
    }
#else
#define IF_ALONE(...)
#endif

/* Returns the value from before the addition. */
static ALWAYS_INLINE uint64_t counter_add(_Atomic uint64_t *counter, uint64_t change,
                                          memory_order order) {
    IF_ALONE(__asm__ volatile("xaddq %0, %1"
                              : "+r"(change), "+m"(*(uint64_t *)counter)
                              :
                              : "memory", "cc");
             return change;)
    return atomic_fetch_add_explicit(counter, change, order);
}

/* Both additions have release order. */
static ALWAYS_INLINE void counter_add_to_both(_Atomic uint64_t *first, uint64_t first_change,
                                              _Atomic uint64_t *second, uint64_t second_change) {
    IF_ALONE(__asm__ volatile("addq %2, %0; addq %3, %1"
                              : "+m"(*(uint64_t *)first), "+m"(*(uint64_t *)second)
                              : "er"(first_change), "er"(second_change)
                              : "memory", "cc");
             return;)
    atomic_fetch_add_explicit(first, first_change, memory_order_release);
    atomic_fetch_add_explicit(second, second_change, memory_order_release);
}

/* Defines a compare-and-exchange. A failure is relaxed. */
#define COUNTER_DEFINE_REPLACE(name, type)                                                         \
    static ALWAYS_INLINE bool name(_Atomic(type) *counter, __typeof__(type) *expected,             \
                                   type desired, memory_order order) {                             \
        IF_ALONE(bool replaced;                                                                    \
                 __asm__ volatile("cmpxchg %3, %1"                                                 \
                                  : "=@cce"(replaced), "+m"(*(type *)counter), "+a"(*expected)     \
                                  : "q"(desired)                                                   \
                                  : "memory");                                                     \
                 return replaced;)                                                                 \
        return atomic_compare_exchange_strong_explicit(counter, expected, desired, order,          \
                                                       memory_order_relaxed);                      \
    }

/* NOLINTBEGIN(readability-non-const-parameter): clang-tidy does not see into assembly. */
COUNTER_DEFINE_REPLACE(counter_replace, uint64_t)
COUNTER_DEFINE_REPLACE(counter_replace_byte, uint8_t)
/* NOLINTEND(readability-non-const-parameter) */

#endif
