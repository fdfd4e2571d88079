/* The stack of a thread in another process, by the unwind tables of its files. */
#ifndef HEAPPROF_STACKS_WALK_H
#define HEAPPROF_STACKS_WALK_H

#include "base/frame.h"
#include "stacks/code_map.h"
#include "stacks/cpu_state.h"
#include "stacks/stack_view.h"

enum walk_end {
    WALK_LOST,         /* the last frame's caller cannot be found */
    WALK_CUT,          /* the stack goes on beyond the copy, or beyond FRAME_MAX_DEPTH */
    WALK_LIKELY_WHOLE, /* it ends in code without tables, as the loader's stack and Go's do */
    WALK_WHOLE,        /* the tables say that the last frame has no caller */
};

/* Innermost first. Each frame lies within its instruction, and not after a call. */
struct walk {
    uint32_t depth;
    enum walk_end end;
    bool is_in_handler;                  /* a signal has interrupted one of the frames */
    uint64_t addresses[FRAME_MAX_DEPTH]; /* in memory */
    uint64_t frames[FRAME_MAX_DEPTH];    /* with the ids of the map's files */
};

/* `state` must have at least the stack pointer and the address. */
void walk_stack(struct walk *walk, struct code_map *map, struct cpu_state state,
                struct stack_view *stack);
/* The calling thread must be tracing that one, which must be stopped. Returns whether it was in a
 * system call, which is not known on Arm. */
bool walk_stopped_thread(struct walk *walk, struct code_map *map, pid_t thread);

#endif
