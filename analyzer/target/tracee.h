/* The memory of a stopped thread that we trace. Its code can be written too. */
#ifndef HEAPPROF_TARGET_TRACEE_H
#define HEAPPROF_TARGET_TRACEE_H

#include "target/still.h"

/* These two work in whole words, at any address. Each word is written at once. */
bool tracee_peek(pid_t thread, uint64_t address, void *bytes, size_t size);
bool tracee_poke(pid_t thread, uint64_t address, const void *bytes, size_t size);

/* Each stub for x86-64 begins with this. It is rt_sigprocmask(SIG_SETMASK, set, NULL, 8), where the
 * set is the first word of the stub's frame. */
#define TRACEE_BLOCK_SIGNALS                                                                       \
    "   mov $14, %eax\n"                                                                           \
    "   mov $2, %edi\n"                                                                            \
    "   mov %rsp, %rsi\n"                                                                          \
    "   xor %edx, %edx\n"                                                                          \
    "   mov $8, %r10d\n"                                                                           \
    "   syscall\n"

/* Writes a stub into the padding after some code that is never unloaded, `distance` bytes before
 * the padding's end. Returns its address, or 0 if there is no room. It stays there for the next
 * time, since we cannot know that no thread will come back to it. */
uint64_t tracee_place_stub(const struct still *still, pid_t thread, const uint64_t *stub,
                           size_t size, size_t distance);

#endif
