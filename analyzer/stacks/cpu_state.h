/* The registers that a walk follows, by the numbers that unwind tables give them. */
#ifndef HEAPPROF_STACKS_CPU_STATE_H
#define HEAPPROF_STACKS_CPU_STATE_H

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __x86_64__
enum { CPU_FP = 6, CPU_SP = 7, CPU_IP = 16, CPU_RETURN = CPU_IP, CPU_REGISTERS };
#define CPU_MACHINE EM_X86_64
/* These have one bit for each register: those that a call keeps, and perf's own numbers for all. */
#define CPU_KEPT_BY_CALLS UINT64_C(0xf048)
#define CPU_PERF_MASK UINT64_C(0xff01ff)
/* The registers in the order of a perf sample, and of ptrace. We do not follow those with -1. */
#define CPU_PERF_ORDER 0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15
#define CPU_PTRACE_ORDER 15, 14, 13, 12, 6, 3, 11, 10, 9, 8, 0, 2, 1, 4, 5, -1, 16, -1, -1, 7
#else
enum { CPU_FP = 29, CPU_RETURN = 30, CPU_SP = 31, CPU_IP = 32, CPU_REGISTERS };
#define CPU_MACHINE EM_AARCH64
#define CPU_KEPT_BY_CALLS UINT64_C(0x3ff80000)
#define CPU_PERF_MASK UINT64_C(0x1ffffffff)
#define CPU_PERF_ORDER                                                                             \
    0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25,  \
        26, 27, 28, 29, 30, 31, 32
#define CPU_PTRACE_ORDER CPU_PERF_ORDER
#endif

/* In a zeroed struct, nothing is known. */
struct cpu_state {
    uint64_t values[CPU_REGISTERS];
    uint64_t known; /* one bit for each */
};

static inline bool cpu_state_has(const struct cpu_state *state, uint64_t number) {
    return number < CPU_REGISTERS && state->known >> number & 1;
}

static inline void cpu_state_set(struct cpu_state *state, unsigned number, uint64_t value) {
    state->values[number] = value;
    state->known |= UINT64_C(1) << number;
}

static inline struct cpu_state cpu_state_of(const uint64_t *words, const int *order, size_t count) {
    struct cpu_state state = {0};
    for (size_t i = 0; i < count; i++) {
        if (order[i] >= 0) {
            cpu_state_set(&state, (unsigned)order[i], words[i]);
        }
    }
    return state;
}

#endif
