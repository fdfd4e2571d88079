/* The code that makes a process clone itself, on x86-64. It needs no help from us once a thread has
 * been pointed at it, so it does no harm if we die at any moment:
 *
 *   the borrowed thread   blocks its signals, starts the reaper, and returns to where it was;
 *   the reaper            is a thread that makes the clone, waits for it and ends;
 *   the clone             drops the process's descriptors and ends.
 *
 * The clone has no exit signal and a thread needs no reaping, so the program hears of neither. */
#ifndef HEAPPROF_TARGET_CLONE_STUB_H
#define HEAPPROF_TARGET_CLONE_STUB_H

#include "target/still.h"

#define CLONE_STUB_SIZE 160
/* The reaper uses no stack, and this is its stack pointer. */
#define CLONE_STUB_NO_STACK 1

/* The stub starts with the stack pointer at this, which lies just under the red zone. */
struct clone_stub_frame {
    uint64_t all_signals, signal_mask;
    uint64_t rax, rdi, rsi, rdx, r10, rcx, r11, flags, rip;
};

/* Writes the stub as tracee_place_stub does, at the very end of the padding. */
uint64_t clone_stub_place(const struct still *still, pid_t thread);

#endif
