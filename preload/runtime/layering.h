/* Allocators that build one entry point on another, such as a calloc that calls malloc by name.
 *
 * The inner call comes to us too, so the block would get two chances to be sampled and its weight
 * would allow for only one. Nothing shows afterwards that a call was an inner one: it may have been
 * a jump. So the thread's countdown is held for as long as such an allocator runs. */
#ifndef HEAPPROF_RUNTIME_LAYERING_H
#define HEAPPROF_RUNTIME_LAYERING_H

#include "bind/next.h"

/* Replaces each allocating function in the table with one that holds the countdown around it,
 * unless it belongs to an allocator that is known to make no inner calls. Call it once. */
void layering_guard(struct next_functions *next);

#endif
