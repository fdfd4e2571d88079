/* From the registers of one frame to those of its caller. */
#ifndef HEAPPROF_STACKS_STEP_H
#define HEAPPROF_STACKS_STEP_H

#include "stacks/cpu_state.h"
#include "stacks/stack_view.h"

#include <elfutils/libdw.h>

enum step {
    STEP_FAILED, /* the state is left as it was */
    STEP_CALL,   /* the caller's IP is a return address */
    STEP_SIGNAL, /* it is the instruction that a signal has interrupted */
    STEP_NO_CALLER,
};

enum step step_by_rule(struct cpu_state *state, Dwarf_Frame *rule, struct stack_view *stack);
/* For code without unwind tables. The result is a guess. */
enum step step_by_frame_pointer(struct cpu_state *state, struct stack_view *stack);

#endif
