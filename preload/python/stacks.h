/* Weaves a thread's Python frames into its native stack, and finds the result in the ledger.
 * Lock-free, and safe inside malloc and signal handlers. */
#ifndef HEAPPROF_PYTHON_STACKS_H
#define HEAPPROF_PYTHON_STACKS_H

#include "ledger/ledger.h"
#include "unwind/last_stack.h"

/* What one sample leaves for the next. It has one user at a time. */
struct python_room;

/* Call this after the walk, if the process has a Python. Returns false if the native stack is all
 * that there is. Otherwise sets `stack`, to 0 if the ledger is full. `*room` starts as NULL. */
bool python_find_stack(struct ledger *ledger, const struct last_stack *last,
                       struct python_room **room, ledger_ref *stack);

#endif
