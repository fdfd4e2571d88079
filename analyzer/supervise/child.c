/* A signal for the whole process group, such as Ctrl-C's, has reached the program already. One for
 * us alone has not, and nothing in the signal tells the two apart. So a second child sits in the
 * group and does nothing but say whether it got the signal too. */
#include "supervise/child.h"

#include "base/clock.h"
#include "supervise/streams.h"
#include "support/error.h"
#include "target/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* The witness waits this long, because the kernel signals a group's members one after another. */
#define WITNESS_TIMEOUT (10 * CLOCK_MILLISECOND)
#define WITNESS_CHECK_MILLISECONDS 100
#define PAUSE (10 * CLOCK_MILLISECOND)

static _Noreturn void be_witness(int socket) {
    /* A new name keeps `pkill heapprof` from hitting the witness. It closes its streams because
     * someone may be waiting for them to close. */
    prctl(PR_SET_NAME, PROC_WITNESS_NAME);
    dup2(socket, STDIN_FILENO);
#if __GLIBC_PREREQ(2, 34)
    closefrom(STDIN_FILENO + 1);
#else
    for (int descriptor = STDIN_FILENO + 1; descriptor < FD_SETSIZE; descriptor++) {
        close(descriptor);
    }
#endif
    struct timespec timeout = clock_timespec(WITNESS_TIMEOUT);
    for (int signal; read(STDIN_FILENO, &signal, sizeof signal) == sizeof signal;) {
        sigset_t one;
        sigemptyset(&one);
        sigaddset(&one, signal);
        bool seen = sigtimedwait(&one, NULL, &timeout) == signal;
        send(STDIN_FILENO, &seen, sizeof seen, MSG_NOSIGNAL);
    }
    _exit(0);
}

static void start_witness(struct child *child) {
    int sockets[2] = {-1, -1};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) == 0 &&
        (child->witness = fork()) == 0) {
        be_witness(sockets[1]);
    }
    close(sockets[1]);
    child->witness_socket = sockets[0];
}

static void stop_witness(const struct child *child) {
    close(child->witness_socket);
    if (child->witness > 0) {
        kill(child->witness, SIGKILL);
        waitpid(child->witness, NULL, 0);
    }
}

/* A SIGSTOP for the group stops the witness too, and then we alone may be continued. */
static bool witness_has_seen(struct child *child, int signal) {
    if (send(child->witness_socket, &signal, sizeof signal, MSG_NOSIGNAL) != sizeof signal) {
        return false;
    }
    while (poll(&(struct pollfd){child->witness_socket, POLLIN}, 1, WITNESS_CHECK_MILLISECONDS) ==
           0) {
        if (waitpid(child->witness, NULL, WNOHANG | WUNTRACED) > 0) {
            child->has_continued_witness = kill(child->witness, SIGCONT) == 0;
        }
    }
    bool is_ours = signal == SIGCONT && child->has_continued_witness;
    child->has_continued_witness &= !is_ours;
    bool seen = false;
    return read(child->witness_socket, &seen, sizeof seen) == sizeof seen && seen && !is_ours;
}

static bool is_stop(int signal) {
    return signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
}

/* A stop and a SIGCONT cancel each other while they are pending, so the witness may have lost the
 * earlier one. Passing that on now would undo the later. */
static bool is_cancelled(int signal) {
    sigset_t pending;
    sigpending(&pending);
    return signal == SIGCONT ? sigismember(&pending, SIGTSTP) || sigismember(&pending, SIGTTIN) ||
                                   sigismember(&pending, SIGTTOU)
                             : is_stop(signal) && sigismember(&pending, SIGCONT);
}

static void forward(struct child *child, const siginfo_t *details) {
    int signal = details->si_signo;
    if ((witness_has_seen(child, signal) && getpgid(child->pid) == getpgrp()) ||
        is_cancelled(signal)) {
        return;
    }
    if (details->si_code == SI_QUEUE) {
        sigqueue(child->pid, signal, details->si_value);
    } else {
        kill(child->pid, signal);
    }
}

/* The kernel signals us about our own children, writes and processor time. */
static bool is_about_us(const siginfo_t *details) {
    bool has_sender = details->si_code <= SI_USER;
    return has_sender ? details->si_pid == getpid()
                      : details->si_signo == SIGCHLD || details->si_signo == SIGXCPU;
}

void child_prepare(struct child *child) {
    *child = (struct child){.status = W_EXITCODE(126, 0), .log = -1};
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &child->first_mask);
}

bool child_start(struct child *child, const char *const *command, const char *const *settings) {
    /* If SIGCHLD were ignored, the program's status would be lost. */
    void (*on_child)(int) = signal(SIGCHLD, SIG_DFL);
    start_witness(child);

    int report[2];
    if (pipe2(report, O_CLOEXEC) != 0 || (child->pid = fork()) < 0) {
        error_record("cannot start %s: %s", command[0], strerror(errno));
        stop_witness(child);
        return false;
    }
    int error = 0;
    if (child->pid == 0) {
        if (child->tracer && !tracer_await(child->tracer)) {
            _exit(STATUS_ERROR);
        }
        if (child->log >= 0) {
            streams_divert(child->log);
        }
        for (; *settings; settings++) {
            putenv((char *)*settings);
        }
        signal(SIGCHLD, on_child);
        sigprocmask(SIG_SETMASK, &child->first_mask, NULL);
        execvp(command[0], (char *const *)command);
        error = errno;
        _exit(write(report[1], &error, sizeof error) > 0 && error == ENOENT ? 127 : 126);
    }
    close(report[1]);
    if (child->log >= 0) {
        close(child->log);
    }
    bool is_refused = child->tracer && !tracer_begin(child->tracer, child->pid);
    bool failed = is_refused || read(report[0], &error, sizeof error) > 0;
    close(report[0]);
    if (failed) {
        waitpid(child->pid, &child->status, 0);
        stop_witness(child);
    }
    return !failed ||
           FAIL("cannot run %s: %s", command[0], is_refused ? error_text() : strerror(error));
}

/* The shell waits for us, so we must stop by the same signal for it to take the terminal back. */
static void stop_by(int signal) {
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, signal);
    raise(signal);
    pthread_sigmask(SIG_UNBLOCK, &one, NULL);
    pthread_sigmask(SIG_BLOCK, &one, NULL);
}

static bool has_the_terminal(void) {
    int terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    bool has = terminal >= 0 && tcgetpgrp(terminal) == getpgrp();
    if (terminal >= 0) {
        close(terminal);
    }
    return has;
}

static pid_t look_at(struct child *child) {
    if (child->wait_lock) {
        pthread_mutex_lock(child->wait_lock);
    }
    pid_t changed = waitpid(child->pid, &child->status, WNOHANG | WUNTRACED | WCONTINUED);
    if (child->wait_lock) {
        pthread_mutex_unlock(child->wait_lock);
    }
    return changed;
}

void child_wait(struct child *child) {
    sigset_t all;
    sigfillset(&all);
    /* We stop only once the program has, since it may refuse or need time. And we stay if it was
     * stopped alone and no shell is waiting, since it would be continued alone too. */
    int stop_signal = 0;
    bool is_stopped = false;
    for (;;) {
        pid_t changed = child->tracer ? tracer_poll(child->tracer, &child->status) : look_at(child);
        siginfo_t details;
        if (changed < 0 ||
            (changed > 0 && (WIFEXITED(child->status) || WIFSIGNALED(child->status)))) {
            break;
        }
        if (changed > 0) {
            is_stopped = WIFSTOPPED(child->status);
            if (is_stopped && WSTOPSIG(child->status) == SIGTSTP && has_the_terminal()) {
                stop_signal = SIGTSTP;
            }
        } else if (is_stopped && stop_signal != 0) {
            stop_by(stop_signal);
            stop_signal = 0;
        } else if ((child->tracer ? tracer_wait_for_signal : sigwaitinfo)(&all, &details) > 0 &&
                   !is_about_us(&details)) {
            int signal = details.si_signo;
            stop_signal = is_stop(signal) ? signal : signal == SIGCONT ? 0 : stop_signal;
            forward(child, &details);
        }
    }
    stop_witness(child);
}

bool child_pause_for_interrupt(void) {
    sigset_t interrupts;
    sigemptyset(&interrupts);
    sigaddset(&interrupts, SIGHUP);
    sigaddset(&interrupts, SIGINT);
    sigaddset(&interrupts, SIGQUIT);
    sigaddset(&interrupts, SIGTERM);
    struct timespec pause = clock_timespec(PAUSE);
    return sigtimedwait(&interrupts, NULL, &pause) > 0;
}

int child_exit_status(const struct child *child) {
    return WIFSIGNALED(child->status) ? 128 + WTERMSIG(child->status) : WEXITSTATUS(child->status);
}
