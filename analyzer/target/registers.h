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
    uint64_t stack_pointer, thread_pointer;
    int64_t system_call; /* the number of the one that it is in, or -1 */
    size_t word_count;
    uint64_t words[REGISTERS_MOST_WORDS]; /* the general registers, and then the vector ones */
};

typedef VECTOR(struct thread_registers) thread_vector;

/* The calling thread must be tracing that one, which must be stopped. */
bool registers_read(pid_t thread, struct thread_registers *registers);

#endif
