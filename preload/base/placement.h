/* Where the library asks for its memory to be mapped.
 *
 * A program with one thread may leave a hole in the address space, and rely on it being empty when
 * it later maps over it or unmaps across it. We may need memory in any of its calls between, and
 * the kernel would offer us that very hole. So we ask for addresses far from those that it hands
 * out. They are only hints. Lock-free, and safe inside malloc and signal handlers. */
#ifndef HEAPPROF_BASE_PLACEMENT_H
#define HEAPPROF_BASE_PLACEMENT_H

#include <stddef.h>
#include <stdint.h>

/* Call this once, before there is a second thread. Until then there are no hints. */
void placement_start(void);

/* Returns the hint for a new mapping, or 0 if there is none. */
uintptr_t placement_take(size_t size);
/* Call this when memory has been unmapped, or a hint was not used. Any address will do. */
void placement_give_back(uintptr_t start, size_t size);

#endif
