#include "target/clone_call.h"

#ifdef __x86_64__
#include "base/clock.h"
#include "target/tracee.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/user.h>

/* For all the calls together. The process is running again, but the clone holds memory. */
#define LONGEST_TIME (2 * CLOCK_SECOND)
#define STACK_SIZE (UINT64_C(1) << 20)
#define AT_SYSTEM_CALL (SIGTRAP | 0x80)
#define SYSTEM_CALL_SIZE 2
#define NO_CALL UINT64_MAX
#define DIRECTION_FLAG 0x400

/* Runs the clone to the start or the end of its next system call. */
static bool step(struct clone_caller *caller, struct user_regs_struct *registers) {
    caller->has_failed = caller->has_failed || clock_monotonic() >= caller->deadline ||
                         ptrace(PTRACE_SYSCALL, caller->pid, 0L, 0L) != 0 ||
                         pause_await_stop(caller->pid, caller->deadline) != AT_SYSTEM_CALL ||
                         ptrace(PTRACE_GETREGS, caller->pid, 0L, registers) != 0;
    return !caller->has_failed;
}

static bool set_registers(struct clone_caller *caller, const struct user_regs_struct *registers) {
    caller->has_failed =
        caller->has_failed || ptrace(PTRACE_SETREGS, caller->pid, 0L, registers) != 0;
    return !caller->has_failed;
}

/* Returns registers that send the clone there. It must stand at the end of a system call. */
static struct user_regs_struct aim(struct clone_caller *caller, uint64_t address,
                                   const uint64_t arguments[CLONE_CALL_ARGUMENTS]) {
    struct user_regs_struct registers = {0};
    caller->has_failed |= ptrace(PTRACE_GETREGS, caller->pid, 0L, &registers) != 0;
    registers.rip = address;
    registers.orig_rax = NO_CALL;
    registers.eflags &= ~(uint64_t)DIRECTION_FLAG;
    registers.rdi = arguments[0];
    registers.rsi = arguments[1];
    registers.rdx = arguments[2];
    /* A function takes its fourth argument in the one, and the kernel in the other. */
    registers.rcx = registers.r10 = arguments[3];
    registers.r8 = arguments[4];
    registers.r9 = arguments[5];
    return registers;
}

static uint64_t call_kernel(struct clone_caller *caller, uint64_t number,
                            const uint64_t arguments[CLONE_CALL_ARGUMENTS]) {
    struct user_regs_struct registers = aim(caller, caller->home - SYSTEM_CALL_SIZE, arguments);
    registers.rax = number;
    if (set_registers(caller, &registers) && step(caller, &registers) && step(caller, &registers)) {
        caller->has_failed = (int64_t)registers.rax < 0;
    }
    return registers.rax;
}

struct clone_caller clone_call_begin(const struct clone *clone, const struct still *still) {
    struct clone_caller caller = {clone->pid, .deadline = clock_monotonic() + LONGEST_TIME};
    /* The clone stands at the end of the call that dropped its descriptors. */
    struct user_regs_struct registers = {0};
    caller.has_failed = ptrace(PTRACE_GETREGS, clone->pid, 0L, &registers) != 0 ||
                        registers.rax != 0 ||
                        ptrace(PTRACE_SETOPTIONS, clone->pid, 0L,
                               (long)(PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL)) != 0;
    caller.home = registers.rip;
    FOR_EACH (region, still->regions) {
        if (region->is_shared && region->is_writable) {
            call_kernel(
                &caller, SYS_munmap,
                (uint64_t[CLONE_CALL_ARGUMENTS]){region->start, region->end - region->start});
        }
    }
    caller.scratch = STACK_SIZE + call_kernel(&caller, SYS_mmap,
                                              (uint64_t[]){0, STACK_SIZE + still->page_size,
                                                           PROT_READ | PROT_WRITE,
                                                           MAP_PRIVATE | MAP_ANONYMOUS, -1UL, 0});
    return caller;
}

/* An allocator may need memory for its statistics. None of these can make shared memory writable,
 * and advice that reaches beyond the clone, such as MADV_REMOVE, is left out. */
static bool is_allowed(const struct user_regs_struct *call) {
    switch (call->orig_rax) {
    case SYS_mmap:
        return (call->r10 & (MAP_SHARED | MAP_ANONYMOUS)) == MAP_ANONYMOUS;
    case SYS_madvise:
        return call->rdx == MADV_DONTNEED || call->rdx == MADV_HUGEPAGE ||
               call->rdx == MADV_NOHUGEPAGE;
    case SYS_munmap:
    case SYS_clock_gettime:
        return true;
    default:
        return false;
    }
}

bool clone_call(struct clone_caller *caller, uint64_t function,
                const uint64_t arguments[CLONE_CALL_ARGUMENTS], uint64_t *result) {
    struct user_regs_struct registers = aim(caller, function, arguments);
    uint64_t return_address = caller->home - SYSTEM_CALL_SIZE;
    registers.rsp = caller->scratch - sizeof return_address;
    caller->has_failed |=
        !tracee_poke(caller->pid, registers.rsp, &return_address, sizeof return_address);
    set_registers(caller, &registers);
    while (step(caller, &registers) && registers.rip != caller->home) {
        /* A call that is refused stays unmade, since the clone never runs again. */
        caller->has_failed = !is_allowed(&registers);
        caller->would_wait = registers.orig_rax == SYS_futex;
    }
    /* The function has returned to a system call's instruction, with its result for the number. */
    *result = registers.orig_rax;
    registers.orig_rax = NO_CALL;
    return set_registers(caller, &registers) && step(caller, &registers);
}
#else
struct clone_caller clone_call_begin(const struct clone *clone, const struct still *still) {
    (void)still;
    return (struct clone_caller){clone->pid, .has_failed = true};
}

bool clone_call(struct clone_caller *caller, uint64_t function,
                const uint64_t arguments[CLONE_CALL_ARGUMENTS], uint64_t *result) {
    (void)caller, (void)function, (void)arguments;
    *result = 0;
    return false;
}
#endif
