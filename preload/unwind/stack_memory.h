/* Reading the stack without a fault, whatever the unwind data says.
 * Safe inside malloc and signal handlers. */
#ifndef HEAPPROF_UNWIND_STACK_MEMORY_H
#define HEAPPROF_UNWIND_STACK_MEMORY_H

#include "base/compiler.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* Addresses at which a word can be read. It holds for one walk. */
struct stack_window {
    uintptr_t low, size;
};

/* How a walk ended, which is the evidence for whose stack it was on. */
enum stack_end {
    STACK_END_OUTERMOST, /* at a thread's first function */
    STACK_END_CUT,       /* at the limit of depth */
    STACK_END_FIBER,     /* at a fiber's first function */
    STACK_END_LOST,
};

/* A signal handler may see these half updated: each is true by itself. */
extern HIDDEN THREAD_LOCAL struct own_stack {
    uintptr_t top;
    uint32_t checked_bytes; /* below `top` */
    uint32_t proven_bytes;  /* of those, what a walk has shown to be this thread's stack */
    uintptr_t hole;         /* a page that may be no part of the stack, which is above it */
    uint8_t walks_below;    /* that spoke against the hole, since the last one that was right */
    bool has_fibers;
} own_stack;

/* Returns the bytes from `sp` to the top of the thread's own stack, or 0 if `sp` is not known to be
 * in that stack. */
static inline uintptr_t stack_memory_own_height(uintptr_t sp) {
    uintptr_t height = own_stack.top - sp;
    return height <= own_stack.proven_bytes ? height : 0;
}

/* Call it once, with the thread whose stack the kernel made. */
void stack_memory_start(pthread_t main);

/* Returns the window around the running thread's stack pointer. */
struct stack_window stack_memory_open(uintptr_t sp);
/* Call this after the walk, with the same stack pointer. */
void stack_memory_close(uintptr_t sp, enum stack_end end);
/* Returns a window that holds `address`, or an empty one. It costs a system call or more. */
struct stack_window stack_memory_move(uintptr_t address);
/* Returns whether no frame can lie above this stack pointer, because the program's arguments do. */
bool stack_memory_is_at_arguments(uintptr_t sp);

static ALWAYS_INLINE bool stack_memory_read(struct stack_window *window, uintptr_t address,
                                            uintptr_t *word) {
    if (UNLIKELY(address - window->low >= window->size) &&
        (*window = stack_memory_move(address)).size == 0) {
        return false;
    }
    __builtin_memcpy(word, (const void *)address, sizeof *word);
    return true;
}

#endif
