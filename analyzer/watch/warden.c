#include "watch/warden.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

/* A shell may have set its own modes by now, and they must stay. */
static void put_right(const struct termios *ours, void (*give_back)(void)) {
    struct termios found = {0};
    tcgetattr(STDOUT_FILENO, &found);
    give_back();
    if (found.c_lflag != ours->c_lflag || found.c_iflag != ours->c_iflag) {
        tcsetattr(STDOUT_FILENO, TCSANOW, &found);
    }
}

static _Noreturn void be_warden(int socket, int held_errors, const struct termios *ours,
                                void (*give_back)(void)) {
    /* This way, neither `pkill heapprof` nor a signal to our job reaches it. */
    prctl(PR_SET_NAME, "screen-warden");
    setsid();
    char bytes[4096] = "";
    send(socket, bytes, 1, MSG_NOSIGNAL);
    if (read(socket, bytes, 1) != 1) {
        put_right(ours, give_back);
    }
    ssize_t size;
    for (off_t done = 0; (size = pread(held_errors, bytes, sizeof bytes, done)) > 0 &&
                         write(STDERR_FILENO, bytes, (size_t)size) == size;) {
        done += size;
    }
    _exit(0);
}

void warden_start(struct warden *warden, void (*give_back)(void)) {
    *warden = (struct warden){-1, -1};
    struct termios ours = {0};
    int sockets[2];
    if (tcgetattr(STDOUT_FILENO, &ours) != 0 ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0) {
        return;
    }
    int held_errors = isatty(STDERR_FILENO) ? memfd_create("errors", MFD_CLOEXEC) : -1;
    /* It is a grandchild, so that `run` never takes it for a part of the program. */
    pid_t child = fork();
    if (child == 0) {
        close(sockets[0]);
        if (fork() == 0) {
            be_warden(sockets[1], held_errors, &ours, give_back);
        }
        _exit(0);
    }
    close(sockets[1]);
    if (child > 0) {
        waitpid(child, NULL, 0);
    }
    warden->socket = sockets[0];
    if (read(warden->socket, &(char){0}, 1) == 1 && held_errors >= 0 &&
        (warden->true_errors = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0)) >= 0) {
        dup2(held_errors, STDERR_FILENO);
    }
    if (held_errors >= 0) {
        close(held_errors);
    }
}

void warden_dismiss(struct warden *warden) {
    if (warden->true_errors >= 0) {
        dup2(warden->true_errors, STDERR_FILENO);
        close(warden->true_errors);
    }
    if (warden->socket >= 0) {
        if (send(warden->socket, "", 1, MSG_NOSIGNAL) == 1) {
            while (read(warden->socket, &(char){0}, 1) > 0) {
            }
        }
        close(warden->socket);
    }
}
