/* The stack of the running thread, as frames. Needs no frame pointers, takes no lock of the
 * host's, and cannot fault. Safe inside malloc and signal handlers. */
#ifndef HEAPPROF_UNWIND_UNWIND_H
#define HEAPPROF_UNWIND_UNWIND_H

#include "unwind/last_stack.h"

#include <pthread.h>

/* Call it once, after image_start. It starts libunwind, which calls calloc,
 * pipe2 and mincore. */
void unwind_start(pthread_t main_thread);

/* Returns a sentence for the user on why no stack can be trusted, or NULL if start-up went well. */
const char *unwind_trouble(void);

enum unwind_manner {
    UNWIND_SELDOM,
    UNWIND_OFTEN,          /* it pays to walk a deep stack further than is wanted */
    UNWIND_ON_SMALL_STACK, /* rules are learnt on a stack of our own */
};

/* `level` is the innermost that the walk may yet meet. */
void unwind_walk(struct last_stack *last, struct stack_level *level,
                 const struct unwind_registers *start, enum unwind_manner manner);

/* Makes `last` the stack of `start`. It has a frame at least, and ends in a marker if it could not
 * be followed. */
static ALWAYS_INLINE void unwind_stack(struct last_stack *last,
                                       const struct unwind_registers *start,
                                       enum unwind_manner manner) {
    struct stack_level *level = last->innermost;
    if (!last_stack_meets(last, &level, start) || level->frame_count != last->frame_count) {
        unwind_walk(last, level, start, manner);
    }
}

#endif
