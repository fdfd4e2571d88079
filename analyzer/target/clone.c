#include "target/clone.h"

#include "base/clock.h"
#include "base/system.h"
#include "support/temp.h"
#include "target/clone_stub.h"
#include "target/loan.h"
#include "target/status_file.h"
#include "target/tracee.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Ending the clone of a large process can take seconds. */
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
bool clone_may_be_possible(pid_t thread) {
    /* A filter may kill for a call of clone. */
    struct status_file status;
    return status_file_read(&status, thread) && status_file_number(&status, "Seccomp") == 0 &&
           *status_file_field(&status, "State") != 'T' && !loan_has_shadow_stack(thread);
}

static bool choose_thread(struct loan *loan, struct pause *pause, const struct still *still) {
    FOR_EACH (thread, pause->threads) {
        if (loan_prepare(loan, thread, still, 0) && clone_may_be_possible(thread->id)) {
            return true;
        }
    }
    return false;
}

/* Runs the thread until this call returns. Returns the id of the task that it made, or 0. */
static pid_t run_through(struct paused_thread *thread, uint64_t call, const struct pause *pause) {
    unsigned long made = 0;
    struct user_regs_struct now;
    while (loan_is_our_stop(thread->stop) && ptrace(PTRACE_SYSCALL, thread->id, 0L, 0L) == 0 &&
           loan_await_stop(thread, pause) && ptrace(PTRACE_GETREGS, thread->id, 0L, &now) == 0) {
        if (thread->stop == LOAN_AT_CLONE) {
            ptrace(PTRACE_GETEVENTMSG, thread->id, 0L, &made);
        }
        /* As a call begins, its result reads as ENOSYS. */
        if (thread->stop == LOAN_AT_SYSTEM_CALL && now.orig_rax == call &&
            (int64_t)now.rax != -ENOSYS && (int64_t)now.rax != RESTART_ALWAYS) {
            break;
        }
    }
    return (pid_t)made;
}

static bool borrow(const struct loan *loan, uint64_t stub) {
    struct user_regs_struct old = loan_resumption(loan);
    struct clone_stub_frame frame = {UINT64_MAX, loan->signal_mask, old.rax, old.rdi,
                                     old.rsi,    old.rdx,           old.r10, old.rcx,
                                     old.r11,    old.eflags,        old.rip};
    uint64_t address = old.rsp - LOAN_RED_ZONE - sizeof frame;
    return tracee_poke(loan->thread->id, address, &frame, sizeof frame) &&
           loan_borrow(loan, stub, address, PTRACE_O_TRACECLONE);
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
    if (!loan_give_back(&loan, pause) || reaper.id == 0 || !loan_await_stop(&reaper, pause)) {
        return false;
    }
    clone->pid = run_through(&reaper, SYS_clone, pause);
    pause_release(reaper);
    struct paused_thread child = {clone->pid};
    if (child.id == 0 || !offer_to_oom_killer(child.id) || !loan_await_stop(&child, pause)) {
        return false;
    }
    run_through(&child, CLOSE_RANGE, pause);
    return child.stop == LOAN_AT_SYSTEM_CALL;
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
