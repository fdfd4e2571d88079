/* The names of threads. Each has a number, which is the same in a forked child.
 *
 * There is room for only so many, since each multiplies the sites. Once the first are taken, a new
 * name has each of its numbers replaced by #, and in the end all new names are one.
 * Lock-free, and safe inside malloc and signal handlers. */
#ifndef HEAPPROF_SAMPLE_THREAD_NAME_H
#define HEAPPROF_SAMPLE_THREAD_NAME_H

#include "ledger/handle.h"

#include <pthread.h>

/* Its lowest byte is this thread's number. The rest is a mark that every thread begins with. */
extern HIDDEN THREAD_LOCAL _Atomic uint32_t thread_name_word;

/* Call this when a thread is named. It may be any thread of the process. */
void thread_name_set(pthread_t thread, const char *name);
/* Gives this thread the name that it began with, unless it has been named already. */
void thread_name_inherit(uint8_t number);
uint8_t thread_name_number(const char *name);

/* From now on a thread whose name we were not told asks the kernel, at each sample. */
void thread_name_use_kernel(void);
uint8_t thread_name_look_up(void);

/* Returns 0 if the name is not known. */
static ALWAYS_INLINE uint8_t thread_name_own(void) {
    /* The load is relaxed, since thread_name_record makes sure of the text. */
    uint8_t number = (uint8_t)atomic_load_explicit(&thread_name_word, memory_order_relaxed);
    return LIKELY(number != 0) ? number : thread_name_look_up();
}

/* Returns the ledger's string for a number, or 0 if the number is 0 or the ledger is full. */
ledger_ref thread_name_record(struct ledger *ledger, uint8_t number);

#endif
