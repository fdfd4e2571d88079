#include "target/clone.h"

#include "base/clock.h"
#include "base/system.h"
#include "support/temp.h"
#include "target/clone_stub.h"
#include "target/status_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <unistd.h>

/* Making or ending the clone of a large process can take seconds. */
#define LONGEST_STEP (10 * CLOCK_SECOND)

bool clone_is_alive(const struct clone *clone) {
    siginfo_t info;
    return ptrace(PTRACE_GETSIGINFO, clone->pid, 0L, &info) == 0;
}

void clone_await_end(const struct clone *clone, pid_t process) {
    const char *path = temp_format("/proc/%d/task/%d", process, clone->reaper);
    uint64_t deadline = clock_monotonic() + LONGEST_STEP;
    struct status_file status;
    /* In a process that has been stopped meanwhile, the reaper must wait too. */
    while (clone->reaper != 0 && access(path, F_OK) == 0 &&
           status_file_read(&status, clone->reaper) &&
           !strchr("Tt", *status_file_field(&status, "State")) && clock_monotonic() < deadline) {
        system_sleep(CLOCK_MILLISECOND);
    }
}

#ifdef __x86_64__
#define AT_SYSTEM_CALL (SIGTRAP | 0x80)
#define AT_CLONE (SIGTRAP | PTRACE_EVENT_CLONE << 8)
#define SYSTEM_CALL_SIZE 2
/* Even at the deadline, it is better to give a thread back than to leave that to the stub. */
#define SHORTEST_STEP (2 * CLOCK_MILLISECOND)
/* libc puts a thread's descriptor within this many bytes of the top of its stack. */
#define DESCRIPTOR_ROOM 16384

/* Older headers lack these. */
enum { GET_RSEQ_CONFIGURATION = 0x420f, GET_DISPATCH_CONFIGURATION = 0x4211 };

bool clone_may_be_possible(pid_t thread) {
    /* A filter may kill for a call of clone, and a shadow stack would for the stub's return. */
    struct status_file status;
    return status_file_read(&status, thread) && status_file_number(&status, "Seccomp") == 0 &&
           *status_file_field(&status, "State") != 'T' &&
           strncmp(status_file_field(&status, "x86_Thread_features"), "shstk", 5) != 0;
}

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
           (!configuration.area ||
            clone_stub_peek(thread, configuration.area, &area, sizeof area)) &&
           (!area.sequence || clone_stub_peek(thread, area.sequence, &sequence, sizeof sequence)) &&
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

/* Under the stack of a coroutine there may be no room for the frame, but someone's data. */
static bool is_on_own_stack(const struct still *still, pid_t thread,
                            const struct user_regs_struct *registers) {
    const struct region *stack = still_region_at(still, registers->rsp);
    uint64_t self = 0;
    return stack && registers->rsp - stack->start >= still->page_size &&
           (strcmp(stack->path, "[stack]") == 0 ||
            (registers->rsp < registers->fs_base &&
             stack->end - registers->fs_base < DESCRIPTOR_ROOM &&
             clone_stub_peek(thread, registers->fs_base, &self, sizeof self) &&
             self == registers->fs_base));
}

/* A thread that runs the stub, and what it must get back. */
struct loan {
    struct paused_thread *thread;
    struct user_regs_struct registers;
    uint64_t signal_mask;
};

static bool choose_thread(struct loan *loan, struct pause *pause, const struct still *still) {
    FOR_EACH (thread, pause->threads) {
        pid_t id = thread->id;
        if (thread->stop == PAUSE_INTERRUPTED &&
            ptrace(PTRACE_GETREGS, id, 0L, &loan->registers) == 0 &&
            is_on_own_stack(still, id, &loan->registers) &&
            is_outside_sequence(id, loan->registers.rip) && makes_own_calls(id) &&
            clone_may_be_possible(id) &&
            ptrace(PTRACE_GETSIGMASK, id, sizeof loan->signal_mask, &loan->signal_mask) == 0) {
            loan->thread = thread;
            return true;
        }
    }
    return false;
}

/* The frame serves only if we die. It then does what the kernel would do for an interrupted call.
 */
static struct clone_stub_frame frame_for(const struct loan *loan) {
    const struct user_regs_struct *old = &loan->registers;
    struct clone_stub_frame frame = {UINT64_MAX, loan->signal_mask, old->rax, old->rdi,
                                     old->rsi,   old->rdx,          old->r10, old->rcx,
                                     old->r11,   old->eflags,       old->rip};
    int64_t result = (int64_t)old->orig_rax >= 0 ? (int64_t)old->rax : 0;
    if (result == RESTART_IF_HANDLER_AGREES || result == RESTART_ALWAYS ||
        result == RESTART_IF_NO_HANDLER || result == RESTART_WITH_TIME_LEFT) {
        frame.rax = result == RESTART_WITH_TIME_LEFT ? SYS_restart_syscall : old->orig_rax;
        frame.rip -= SYSTEM_CALL_SIZE;
    }
    return frame;
}

static bool await_stop(struct paused_thread *thread, const struct pause *pause) {
    uint64_t now = clock_monotonic();
    uint64_t deadline = pause->deadline < now + SHORTEST_STEP  ? now + SHORTEST_STEP
                        : pause->deadline > now + LONGEST_STEP ? now + LONGEST_STEP
                                                               : pause->deadline;
    thread->stop = pause_await_stop(thread->id, deadline);
    return thread->stop != 0;
}

/* Any other stop is for SIGSTOP or a fault, and the thread has to stay there until it is let go. */
static bool is_our_stop(int stop) {
    return stop == PAUSE_INTERRUPTED || stop == AT_SYSTEM_CALL || stop == AT_CLONE;
}

/* Runs the thread until this call returns. Returns the id of the task that it made, or 0. */
static pid_t run_through(struct paused_thread *thread, uint64_t call, const struct pause *pause) {
    unsigned long made = 0;
    struct user_regs_struct now;
    while (is_our_stop(thread->stop) && ptrace(PTRACE_SYSCALL, thread->id, 0L, 0L) == 0 &&
           await_stop(thread, pause) && ptrace(PTRACE_GETREGS, thread->id, 0L, &now) == 0) {
        if (thread->stop == AT_CLONE) {
            ptrace(PTRACE_GETEVENTMSG, thread->id, 0L, &made);
        }
        /* As a call begins, its result reads as ENOSYS. */
        if (thread->stop == AT_SYSTEM_CALL && now.orig_rax == call && (int64_t)now.rax != -ENOSYS &&
            (int64_t)now.rax != RESTART_ALWAYS) {
            break;
        }
    }
    return (pid_t)made;
}

/* The order of the steps here and in give_back is such that the thread can go on after any one. */
static bool borrow(const struct loan *loan, uint64_t stub) {
    pid_t id = loan->thread->id;
    struct clone_stub_frame frame = frame_for(loan);
    struct user_regs_struct registers = loan->registers;
    registers.rsp -= CLONE_STUB_RED_ZONE + sizeof frame;
    registers.rip = stub;
    registers.orig_rax = UINT64_MAX; /* in no call, so that the kernel restarts none */
    return clone_stub_poke(id, registers.rsp, &frame, sizeof frame) &&
           ptrace(PTRACE_SETOPTIONS, id, 0L, (long)(PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE)) ==
               0 &&
           ptrace(PTRACE_SETREGS, id, 0L, &registers) == 0 &&
           ptrace(PTRACE_SETSIGMASK, id, sizeof frame.all_signals, &frame.all_signals) == 0;
}

/* The thread is brought back to where the kernel handles signals, as that is where it was. The
 * kernel then deals with an interrupted call as if nothing had happened. */
static bool give_back(const struct loan *loan, const struct pause *pause) {
    struct paused_thread *thread = loan->thread;
    if (thread->stop == AT_SYSTEM_CALL && ptrace(PTRACE_INTERRUPT, thread->id, 0L, 0L) == 0 &&
        ptrace(PTRACE_CONT, thread->id, 0L, 0L) == 0) {
        await_stop(thread, pause);
    }
    return thread->stop != 0 && thread->stop != AT_SYSTEM_CALL && thread->stop != AT_CLONE &&
           ptrace(PTRACE_SETSIGMASK, thread->id, sizeof loan->signal_mask, &loan->signal_mask) ==
               0 &&
           ptrace(PTRACE_SETREGS, thread->id, 0L, &loan->registers) == 0;
}

static bool offer_to_oom_killer(pid_t pid) {
    int descriptor = open(temp_format("/proc/%d/oom_score_adj", pid), O_WRONLY | O_CLOEXEC);
    if (descriptor < 0) {
        return false;
    }
    bool offered = write(descriptor, "1000", 4) == 4;
    close(descriptor);
    return offered;
}

bool clone_make(struct clone *clone, struct pause *pause, const struct still *still) {
    enum { CLOSE_RANGE = 436 };
    struct loan loan;
    uint64_t stub =
        choose_thread(&loan, pause, still) ? clone_stub_place(still, loan.thread->id) : 0;
    if (stub == 0 || !borrow(&loan, stub)) {
        return false;
    }
    clone->reaper = run_through(loan.thread, SYS_clone, pause);
    struct paused_thread reaper = {clone->reaper};
    if (!give_back(&loan, pause) || reaper.id == 0 || !await_stop(&reaper, pause)) {
        return false;
    }
    clone->pid = run_through(&reaper, SYS_clone, pause);
    pause_release(reaper);
    struct paused_thread child = {clone->pid};
    if (child.id == 0 || !offer_to_oom_killer(child.id) || !await_stop(&child, pause)) {
        return false;
    }
    run_through(&child, CLOSE_RANGE, pause);
    return child.stop == AT_SYSTEM_CALL;
}
#else
bool clone_may_be_possible(pid_t thread) {
    (void)thread;
    return false;
}

bool clone_make(struct clone *clone, struct pause *pause, const struct still *still) {
    (void)clone;
    (void)pause;
    (void)still;
    return false;
}
#endif
