/* The registers of a thread that is stopped, as far as they may hold addresses. */
#ifndef HEAPPROF_TARGET_REGISTERS_H
#define HEAPPROF_TARGET_REGISTERS_H

#include "support/memory.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define REGISTERS_MOST_WORDS 320

struct thread_registers {
    pid_t thread;
    char name[16];
    uint64_t stack_pointer, thread_pointer, program_counter;
    int64_t system_call; /* the number of the one that it is in, or -1 */
    size_t word_count;
    size_t lasting_count;                 /* a function call keeps none of the words after these */
    uint64_t words[REGISTERS_MOST_WORDS]; /* the general registers, and then the vector ones */
};

typedef VECTOR(struct thread_registers) thread_vector;

/* The calling thread must be tracing that one, which must be stopped. */
bool registers_read(pid_t thread, struct thread_registers *registers);

/* A stop makes a few calls, such as epoll_wait, fail with EINTR. This has the kernel make such a
 * call again instead, with its whole timeout, unless a signal handler runs. It does nothing on Arm,
 * where the call's first argument is gone by then. */
void registers_restart_call(pid_t thread);

#ifdef __x86_64__
/* What the kernel leaves as the result of a call that it means to make again. */
enum registers_restart {
    RESTART_IF_HANDLER_AGREES = -512,
    RESTART_ALWAYS = -513,
    RESTART_IF_NO_HANDLER = -514,
    RESTART_WITH_TIME_LEFT = -516,
};
#endif

#endif
