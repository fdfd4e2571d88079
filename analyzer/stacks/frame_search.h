/* The kernel tells only the stack pointer and the address of a thread that waits. A function that
 * keeps a frame pointer needs that too, so its frame is looked for on the stack. */
#ifndef HEAPPROF_STACKS_FRAME_SEARCH_H
#define HEAPPROF_STACKS_FRAME_SEARCH_H

#include "stacks/code_map.h"
#include "stacks/stack_view.h"

struct frame_search {
    struct code_map *map;
    struct stack_view *stack;
    uint64_t function;     /* its address in memory, or 0 */
    uint64_t lowest, next; /* places on the stack */
};

/* `address` is the frame's, and `function` may be 0. The view must be of the process's own memory.
 */
struct frame_search frame_search_begin(struct code_map *map, struct stack_view *stack,
                                       uint64_t function, uint64_t address, uint64_t stack_pointer);
/* Returns the next value that the frame pointer could have, or 0. */
uint64_t frame_search_next(struct frame_search *search);

#endif
