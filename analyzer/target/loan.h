/* Borrowing a paused thread to run a stub, on x86-64. The stub must bring the thread back by itself
 * if we die. Only the pause's tracer may call these, but for the first. They record no errors. */
#ifndef HEAPPROF_TARGET_LOAN_H
#define HEAPPROF_TARGET_LOAN_H

#include "target/pause.h"
#include "target/still.h"

#include <sys/user.h>

/* A shadow stack would kill the process for a stub's return. */
bool loan_has_shadow_stack(pid_t thread);

#ifdef __x86_64__
/* The bytes under the stack pointer that a function may use without moving it. */
#define LOAN_RED_ZONE 128
#define LOAN_AT_SYSTEM_CALL (SIGTRAP | 0x80)
#define LOAN_AT_CLONE (SIGTRAP | PTRACE_EVENT_CLONE << 8)

/* A thread that runs a stub, and what it must get back. */
struct loan {
    struct paused_thread *thread;
    struct user_regs_struct registers;
    uint64_t signal_mask;
};

/* Returns false if the thread cannot be borrowed just now. The copy needs only its map. A stub that
 * calls nothing needs no `stack_room`. This takes Linux 5.13. */
bool loan_prepare(struct loan *loan, struct paused_thread *thread, const struct still *still,
                  uint64_t stack_room);

/* Returns whether the thread was waiting in a call, which the kernel means to make again. */
bool loan_is_in_call(const struct loan *loan);
/* Returns the registers that the stub must go back to. They do what the kernel would do for such a
 * call. */
struct user_regs_struct loan_resumption(const struct loan *loan);

/* Points the thread at the stub, whose frame must be written, and blocks its signals. */
bool loan_borrow(const struct loan *loan, uint64_t stub, uint64_t stack_pointer, long options);
/* Waits for the next stop of any thread that we trace, and sets its `stop`. */
bool loan_await_stop(struct paused_thread *thread, const struct pause *pause);
/* Any other stop is for SIGSTOP or a fault, and the thread has to stay there until it is let go. */
bool loan_is_our_stop(int stop);
bool loan_give_back(const struct loan *loan, const struct pause *pause);
#endif

#endif
