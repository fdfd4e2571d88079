/* Preloaded into the command, this makes things happen between its calls of ptrace. It lists those
 * calls, which are its steps, in the file `steps`.
 *
 *   MEDDLE_STEP, MEDDLE_SIGNAL, MEDDLE_PID   sends the signal before that step; with no pid, to
 * itself MEDDLE_EACH_STEP=PID                     sends that process SIGRTMIN before every step
 *   MEDDLE_AFTER_SEIZE=1                     has each thread take SIGRTMIN as soon as it is seized
 *   MEDDLE_HANG=1                            holds up the first large read until there is a file
 * `go-on` MEDDLE_NO_IOCTL=1                        fails every ioctl, as a kernel before 6.7 fails
 * ours */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

static int setting(const char *name) {
    const char *text = getenv(name);
    return text ? (int)strtol(text, NULL, 10) : 0;
}

static void note(const char *what, int number) {
    int file = open("steps", O_WRONLY | O_CREAT | O_APPEND, 0600);
    dprintf(file, "%s %d\n", what, number);
    close(file);
}

static void take_step(int request) {
    static int steps;
    note("step", request);
    if (setting("MEDDLE_EACH_STEP") && kill(setting("MEDDLE_EACH_STEP"), SIGRTMIN) == 0) {
        note("signal", 0);
    }
    if (++steps == setting("MEDDLE_STEP")) {
        kill(setting("MEDDLE_PID") ? setting("MEDDLE_PID") : getpid(), setting("MEDDLE_SIGNAL"));
    }
}

long ptrace(enum __ptrace_request request, ...) {
    static int pokes;
    va_list list;
    va_start(list, request);
    pid_t thread = va_arg(list, pid_t);
    void *address = va_arg(list, void *);
    void *data = va_arg(list, void *);
    va_end(list);
    long word;
    if (request == PTRACE_PEEKDATA) {
        return syscall(SYS_ptrace, request, thread, address, &word) == 0 ? word : -1;
    }
    /* Reading changes nothing, and one write of a word is much like the next. */
    if (request != PTRACE_GETREGSET && (request != PTRACE_POKEDATA || pokes++ % 8 == 1)) {
        take_step(request);
    }
    long result = syscall(SYS_ptrace, request, thread, address, data);
    if (request == PTRACE_SEIZE && result == 0 && setting("MEDDLE_AFTER_SEIZE")) {
        syscall(SYS_tkill, thread, SIGRTMIN);
        note("signal", 0);
        usleep(2000);
    }
    return result;
}

ssize_t pread(int descriptor, void *bytes, size_t size, off_t offset) {
    static int large_reads;
    if (setting("MEDDLE_HANG") && size >= 4 << 20 && large_reads++ == 0) {
        char link[64];
        char path[64] = "";
        snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
        int source = readlink(link, path, sizeof path - 1) > 0
                         ? (int)strtol(path + strlen("/proc/"), NULL, 10)
                         : 0;
        note("source", source);
        while (access("go-on", F_OK) != 0) {
            usleep(1000);
        }
    }
    return syscall(SYS_pread64, descriptor, bytes, size, offset);
}

int ioctl(int descriptor, unsigned long request, ...) {
    va_list list;
    va_start(list, request);
    void *argument = va_arg(list, void *);
    va_end(list);
    if (setting("MEDDLE_NO_IOCTL")) {
        errno = ENOTTY;
        return -1;
    }
    return (int)syscall(SYS_ioctl, descriptor, request, argument);
}
