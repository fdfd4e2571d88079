#include "target/loan.h"

#include "base/clock.h"
#include "support/temp.h"
#include "target/status_file.h"
#include "target/tracee.h"

#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>

bool loan_has_shadow_stack(pid_t thread) {
    struct status_file status;
    return status_file_read(&status, thread) &&
           strncmp(status_file_field(&status, "x86_Thread_features"), "shstk", 5) == 0;
}

#ifdef __x86_64__
#define SYSTEM_CALL_SIZE 2
#define DIRECTION_FLAG 0x400
/* Making the clone of a large process can take seconds. */
#define LONGEST_STEP (10 * CLOCK_SECOND)
/* Even at the deadline, it is better to give a thread back than to leave that to the stub. */
#define SHORTEST_STEP (2 * CLOCK_MILLISECOND)
/* libc puts a thread's descriptor within this many bytes of the top of its stack. */
#define DESCRIPTOR_ROOM 16384
/* A descriptor is larger than this. */
#define DESCRIPTOR_WORDS 220

/* Older headers lack these. */
enum { GET_RSEQ_CONFIGURATION = 0x420f, GET_DISPATCH_CONFIGURATION = 0x4211 };

/* The kernel aborts a restartable sequence only if the thread resumes inside it. The request is of
 * Linux 5.13, by which the stub's calls exist and PTRACE_GETSIGMASK sees through sigsuspend. */
static bool is_outside_sequence(pid_t thread, uint64_t instruction) {
    struct {
        uint64_t area, rest[2];
    } configuration = {0};
    struct {
        uint64_t processor, sequence;
    } area = {0};
    struct {
        uint64_t version, start, size;
    } sequence = {0};
    return ptrace((int)GET_RSEQ_CONFIGURATION, thread, sizeof configuration, &configuration) > 0 &&
           (!configuration.area || tracee_peek(thread, configuration.area, &area, sizeof area)) &&
           (!area.sequence || tracee_peek(thread, area.sequence, &sequence, sizeof sequence)) &&
           instruction - sequence.start >= sequence.size;
}

/* Emulators have the kernel turn system calls into signals. */
static bool makes_own_calls(pid_t thread) {
    struct {
        uint64_t mode, rest[3];
    } dispatch = {0};
    ptrace((int)GET_DISPATCH_CONFIGURATION, thread, sizeof dispatch, &dispatch);
    return dispatch.mode == 0;
}

/* Stacks without guard pages make one region together. But libc keeps each one's lowest address and
 * its size side by side in the descriptor. Returns 0 if they are not there. */
static uint64_t find_stack_bottom(pid_t thread, const struct user_regs_struct *registers) {
    uint64_t words[DESCRIPTOR_WORDS] = {0};
    process_vm_readv(thread, &(struct iovec){words, sizeof words}, 1,
                     &(struct iovec){(void *)registers->fs_base, sizeof words}, 1, 0);
    uint64_t highest = 0;
    for (size_t i = 0; i + 1 < DESCRIPTOR_WORDS; i++) {
        if (words[i + 1] < words[i] && highest < words[i] && words[i] <= registers->rsp &&
            words[i] + words[i + 1] - registers->fs_base <= DESCRIPTOR_ROOM) {
            highest = words[i];
        }
    }
    return highest;
}

static bool has_room(pid_t thread, const struct region *stack,
                     const struct user_regs_struct *registers, uint64_t room) {
    if (strcmp(stack->path, "[stack]") == 0) {
        /* It is "unlimited" if it is no number. */
        uint64_t limit =
            status_file_number_in(temp_format("/proc/%d/limits", thread), "Max stack size", 0);
        return limit == 0 || stack->end - registers->rsp + room <= limit;
    }
    uint64_t bottom = find_stack_bottom(thread, registers);
    return bottom != 0 && registers->rsp - bottom >= room && registers->rsp - stack->start >= room;
}

/* Under the stack of a coroutine there may be no room for the frame, but someone's data. */
static bool is_on_own_stack(const struct still *still, pid_t thread,
                            const struct user_regs_struct *registers, uint64_t room) {
    const struct region *stack = still_region_at(still, registers->rsp);
    uint64_t self = 0;
    return stack && registers->rsp - stack->start >= still->page_size &&
           (strcmp(stack->path, "[stack]") == 0 ||
            (registers->rsp < registers->fs_base &&
             (room > 0 || stack->end - registers->fs_base < DESCRIPTOR_ROOM) &&
             tracee_peek(thread, registers->fs_base, &self, sizeof self) &&
             self == registers->fs_base)) &&
           (room == 0 || has_room(thread, stack, registers, room));
}

bool loan_prepare(struct loan *loan, struct paused_thread *thread, const struct still *still,
                  uint64_t stack_room) {
    pid_t id = thread->id;
    loan->thread = thread;
    return thread->stop == PAUSE_INTERRUPTED &&
           ptrace(PTRACE_GETREGS, id, 0L, &loan->registers) == 0 &&
           is_on_own_stack(still, id, &loan->registers, stack_room) &&
           is_outside_sequence(id, loan->registers.rip) && makes_own_calls(id) &&
           ptrace(PTRACE_GETSIGMASK, id, sizeof loan->signal_mask, &loan->signal_mask) == 0;
}

bool loan_is_in_call(const struct loan *loan) {
    int64_t result = (int64_t)loan->registers.orig_rax >= 0 ? (int64_t)loan->registers.rax : 0;
    return result == RESTART_IF_HANDLER_AGREES || result == RESTART_ALWAYS ||
           result == RESTART_IF_NO_HANDLER || result == RESTART_WITH_TIME_LEFT;
}

struct user_regs_struct loan_resumption(const struct loan *loan) {
    struct user_regs_struct registers = loan->registers;
    if (loan_is_in_call(loan)) {
        registers.rax = (int64_t)registers.rax == RESTART_WITH_TIME_LEFT ? SYS_restart_syscall
                                                                         : registers.orig_rax;
        registers.rip -= SYSTEM_CALL_SIZE;
    }
    return registers;
}

bool loan_await_stop(struct paused_thread *thread, const struct pause *pause) {
    uint64_t now = clock_monotonic();
    uint64_t deadline = pause->deadline < now + SHORTEST_STEP  ? now + SHORTEST_STEP
                        : pause->deadline > now + LONGEST_STEP ? now + LONGEST_STEP
                                                               : pause->deadline;
    thread->stop = pause_await_stop(thread->id, deadline);
    return thread->stop != 0;
}

bool loan_is_our_stop(int stop) {
    return stop == PAUSE_INTERRUPTED || stop == LOAN_AT_SYSTEM_CALL || stop == LOAN_AT_CLONE;
}

/* The order of the steps here and in loan_give_back is such that the thread can go on after any
 * one. */
bool loan_borrow(const struct loan *loan, uint64_t stub, uint64_t stack_pointer, long options) {
    pid_t id = loan->thread->id;
    uint64_t all_signals = UINT64_MAX;
    struct user_regs_struct registers = loan->registers;
    registers.rsp = stack_pointer;
    registers.rip = stub;
    registers.eflags &= ~(uint64_t)DIRECTION_FLAG;
    registers.orig_rax = UINT64_MAX; /* in no call, so that the kernel restarts none */
    return ptrace(PTRACE_SETOPTIONS, id, 0L, PTRACE_O_TRACESYSGOOD | options) == 0 &&
           ptrace(PTRACE_SETREGS, id, 0L, &registers) == 0 &&
           ptrace(PTRACE_SETSIGMASK, id, sizeof all_signals, &all_signals) == 0;
}

/* The thread is brought back to where the kernel handles signals, as that is where it was. The
 * kernel then deals with an interrupted call as if nothing had happened. */
bool loan_give_back(const struct loan *loan, const struct pause *pause) {
    struct paused_thread *thread = loan->thread;
    if (thread->stop == LOAN_AT_SYSTEM_CALL && ptrace(PTRACE_INTERRUPT, thread->id, 0L, 0L) == 0 &&
        ptrace(PTRACE_CONT, thread->id, 0L, 0L) == 0) {
        loan_await_stop(thread, pause);
    }
    return thread->stop != 0 && thread->stop != LOAN_AT_SYSTEM_CALL &&
           thread->stop != LOAN_AT_CLONE &&
           ptrace(PTRACE_SETSIGMASK, thread->id, sizeof loan->signal_mask, &loan->signal_mask) ==
               0 &&
           ptrace(PTRACE_SETREGS, thread->id, 0L, &loan->registers) == 0;
}
#endif
