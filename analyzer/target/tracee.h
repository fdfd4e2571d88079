/* The memory of a stopped thread that we trace. Its code can be written too. */
#ifndef HEAPPROF_TARGET_TRACEE_H
#define HEAPPROF_TARGET_TRACEE_H

#include "target/still.h"

/* These two work in whole words, at any address. Each word is written at once. */
bool tracee_peek(pid_t thread, uint64_t address, void *bytes, size_t size);
bool tracee_poke(pid_t thread, uint64_t address, const void *bytes, size_t size);

/* Writes a stub into the padding after some code that is never unloaded, `distance` bytes before
 * the padding's end. Returns its address, or 0 if there is no room. It stays there for the next
 * time, since we cannot know that no thread will come back to it. */
uint64_t tracee_place_stub(const struct still *still, pid_t thread, const uint64_t *stub,
                           size_t size, size_t distance);

#endif
