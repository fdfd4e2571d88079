/* The stack of the running thread, as frames. Needs no frame pointers, takes no lock of the
 * host's, and cannot fault. Safe inside malloc and signal handlers. */
#ifndef HEAPPROF_UNWIND_UNWIND_H
#define HEAPPROF_UNWIND_UNWIND_H

#include "unwind/learn.h"
#include "unwind/machine.h"
#include "unwind/trail.h"

/* Call it once, on the main thread, after image_start. It starts libunwind, which calls calloc,
 * pipe2 and mincore. */
void unwind_start(void);

/* Returns a sentence for the user on why no stack can be trusted, or NULL if start-up went well. */
const char *unwind_trouble(void);

/* Writes at most `depth` frames, innermost first, and a marker if the stack goes on or could not
 * be followed. So `frames` needs room for `depth` + 1. Returns the count, which is never 0.
 * Adds to `trail` unless that is NULL. */
uint32_t unwind_stack(const struct unwind_registers *start, uint64_t *frames, uint32_t depth,
                      struct trail *trail, enum learn_place place);

#endif
