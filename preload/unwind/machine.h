/* What a stack walk must know of the processor. The build picks machine_<processor>.c.
 * Safe inside malloc and signal handlers. */
#ifndef HEAPPROF_UNWIND_MACHINE_H
#define HEAPPROF_UNWIND_MACHINE_H

#include "unwind/rule.h"

struct unwind_registers {
    uintptr_t ip, sp, fp;
};

#if defined(__x86_64__)

/* Gives the registers that a walk starts from: those of the caller of the function that uses this
 * macro. */
#define UNWIND_CALLER()                                                                            \
    ((struct unwind_registers){(uintptr_t)__builtin_return_address(0),                             \
                               (uintptr_t)__builtin_dwarf_cfa(),                                   \
                               *(const uintptr_t *)__builtin_frame_address(0)})
/* This is how many steps lead from those registers to that caller. */
#define MACHINE_STEPS_TO_CALLER 0

/* This is true if a frame pointer also tells the caller's stack pointer. */
#define MACHINE_FP_GIVES_SP true

static inline uintptr_t machine_return_address(uintptr_t saved) {
    return saved;
}

#elif defined(__aarch64__)

/* Here a walk starts from the function that uses this macro, since clang's idea of the CFA is
 * wrong. Naming the link register keeps this behind the prologue. */
#define UNWIND_CALLER()                                                                            \
    __extension__({                                                                                \
        struct unwind_registers here;                                                              \
        __asm__ volatile("adr %0, . + 4\n\tmov %1, sp\n\tmov %2, x29"                              \
                         : "=&r"(here.ip), "=&r"(here.sp), "=&r"(here.fp)                          \
                         :                                                                         \
                         : "x30", "memory");                                                       \
        here;                                                                                      \
    })
#define MACHINE_STEPS_TO_CALLER 1

#define MACHINE_FP_GIVES_SP false

/* Strips the signature of pointer authentication. Processors that lack it skip the instruction. */
static inline uintptr_t machine_return_address(uintptr_t saved) {
    register uintptr_t link __asm__("x30") = saved;
    __asm__("hint #7 // xpaclri" : "+r"(link));
    return link;
}

#else
#error "heapprof runs on x86-64 and aarch64"
#endif

/* In a signal frame, the link register lies this far below IP. */
#define MACHINE_LINK_BELOW_IP 16

/* Returns whether a call instruction ends at `ip`, which may be any number. */
bool machine_follows_call(uintptr_t ip);

/* If `ip` is the kernel's return from a signal handler and the processor has no unwind data for
 * that, returns its rule. Otherwise returns RULE_NONE. */
struct rule machine_signal_rule(uintptr_t ip);

/* A function's unwind instructions, as libunwind is about to read them. */
struct machine_instructions {
    uintptr_t start, end;
    uintptr_t next; /* where one starts; kept between calls */
};

/* Returns the aligned `word` at `address`, less any of the instructions that libunwind cannot
 * follow and we do not need. */
uint64_t machine_filter_word(struct machine_instructions *instructions, uintptr_t address,
                             uint64_t word);

#endif
