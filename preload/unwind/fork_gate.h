/* Keeps threads out of libunwind during a fork. Its memory pool has a mutex, which a child must not
 * inherit locked. No wait here is unbounded. Safe inside malloc and signal handlers. */
#ifndef HEAPPROF_UNWIND_FORK_GATE_H
#define HEAPPROF_UNWIND_FORK_GATE_H

#include <stdbool.h>

/* Returns false if libunwind must not be used. Otherwise fork_gate_leave must follow. */
bool fork_gate_enter(void);
void fork_gate_leave(void);
/* Returns whether this thread is between those two. */
bool fork_gate_is_entered(void);

/* Call these in the parent, before and after a fork. */
void fork_gate_close(void);
void fork_gate_open(void);
/* Call this in a child, however it was made, before it first enters. */
void fork_gate_inherit(void);

#endif
