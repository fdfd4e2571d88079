/* Which parts of a process's memory are its threads', and which of those are dead. */
#ifndef HEAPPROF_SCAN_STACKS_H
#define HEAPPROF_SCAN_STACKS_H

#include "scan/modules.h"

struct thread_memory {
    const struct thread_registers *thread;
    struct range stack;         /* the part that is in use; it may be empty */
    struct range thread_locals; /* with the thread's descriptor; it may be empty */
    uint64_t program_locals;    /* where the first module's thread-local data starts, or 0 */
    size_t live_words;          /* of its registers */
};

struct stacks {
    VECTOR(struct thread_memory) threads;
    range_vector dead;  /* below stack pointers, and the stacks of threads that have ended */
    range_vector whole; /* each thread's stack, with a value of 1 if the thread has ended */
};

struct stacks stacks_find(const struct still *still, const module_vector *modules,
                          const range_vector *heap_segments);
void stacks_free(struct stacks *stacks);

#endif
