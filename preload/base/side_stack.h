/* Running a function on a stack that is mapped for it, since the host's may be small.
 * Safe inside malloc and signal handlers. */
#ifndef HEAPPROF_BASE_SIDE_STACK_H
#define HEAPPROF_BASE_SIDE_STACK_H

#include <stdbool.h>
#include <stddef.h>

/* Call this with signals blocked, so that no handler of the host's runs on our stack. Returns false
 * if the function could not be run. errno may change. */
bool side_stack_run(size_t size, void (*function)(void *argument), void *argument);

#endif
