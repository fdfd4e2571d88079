/* A signal for the whole process group, such as Ctrl-C's, has reached the program already. One for
 * us alone has not, and nothing in the signal tells the two apart. So a second child sits in the
 * group and does nothing but say whether it got the signal too. */
#include "supervise/child.h"

#include "base/clock.h"
#include "support/error.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* The witness waits this long, because the kernel signals a group's members one after another. */
#define WITNESS_TIMEOUT (10 * CLOCK_MILLISECOND)

static struct timespec as_timespec(uint64_t nanoseconds) {
    return (struct timespec){(time_t)(nanoseconds / CLOCK_SECOND),
                             (long)(nanoseconds % CLOCK_SECOND)};
}

static _Noreturn void be_witness(int socket) {
    /* A new name keeps `pkill heapprof` from hitting the witness. It closes its streams because
     * someone may be waiting for them to close. */
    prctl(PR_SET_NAME, "signal-witness");
    dup2(socket, STDIN_FILENO);
#if __GLIBC_PREREQ(2, 34)
    closefrom(STDIN_FILENO + 1);
#else
    for (int descriptor = STDIN_FILENO + 1; descriptor < FD_SETSIZE; descriptor++) {
        close(descriptor);
    }
#endif
    struct timespec timeout = as_timespec(WITNESS_TIMEOUT);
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

static void forward(const struct child *child, int signal) {
    bool seen = false;
    if (send(child->witness_socket, &signal, sizeof signal, MSG_NOSIGNAL) != sizeof signal ||
        read(child->witness_socket, &seen, sizeof seen) != sizeof seen || !seen ||
        getpgid(child->pid) != getpgrp()) {
        kill(child->pid, signal);
    }
}

bool child_start(struct child *child, const char *const *command, const char *const *settings) {
    static const int forwarded[] = {SIGHUP,  SIGINT,  SIGQUIT,  SIGTERM, SIGUSR1,
                                    SIGUSR2, SIGALRM, SIGWINCH, SIGCHLD, SIGPIPE};
    *child = (struct child){.status = W_EXITCODE(126, 0)};
    sigemptyset(&child->signals);
    for (size_t i = 0; i < COUNT_OF(forwarded); i++) {
        sigaddset(&child->signals, forwarded[i]);
    }
    for (int signal = SIGRTMIN; signal <= SIGRTMAX; signal++) {
        sigaddset(&child->signals, signal);
    }
    sigset_t before;
    sigprocmask(SIG_BLOCK, &child->signals, &before);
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
        for (; *settings; settings++) {
            putenv((char *)*settings);
        }
        signal(SIGCHLD, on_child);
        sigprocmask(SIG_SETMASK, &before, NULL);
        execvp(command[0], (char *const *)command);
        error = errno;
        _exit(write(report[1], &error, sizeof error) > 0 && error == ENOENT ? 127 : 126);
    }
    close(report[1]);
    bool failed = read(report[0], &error, sizeof error) > 0;
    close(report[0]);
    if (failed) {
        waitpid(child->pid, &child->status, 0);
        stop_witness(child);
    }
    return !failed || FAIL("cannot run %s: %s", command[0], strerror(error));
}

bool child_wait(struct child *child, uint64_t deadline) {
    while (waitpid(child->pid, &child->status, WNOHANG) == 0) {
        uint64_t now = clock_monotonic();
        struct timespec left = as_timespec(deadline > now ? deadline - now : 0);
        int signal = sigtimedwait(&child->signals, NULL, &left);
        if (signal < 0 && errno == EAGAIN) {
            return false;
        }
        if (signal > 0 && signal != SIGCHLD && signal != SIGPIPE) {
            forward(child, signal);
        }
    }
    stop_witness(child);
    return true;
}

int child_exit_status(const struct child *child) {
    return WIFSIGNALED(child->status) ? 128 + WTERMSIG(child->status) : WEXITSTATUS(child->status);
}
