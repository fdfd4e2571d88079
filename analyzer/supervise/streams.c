#include "supervise/streams.h"

#include "support/error.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int open_nothing(void) {
    return open("/dev/null", O_RDWR | O_CLOEXEC);
}

void streams_reserve(void) {
    int descriptor;
    while ((descriptor = open_nothing()) >= 0 && descriptor <= STDERR_FILENO) {
    }
    if (descriptor >= 0) {
        close(descriptor);
    }
}

static void let_go_of_input(void) {
    int nothing = open_nothing();
    if (nothing >= 0) {
        dup2(nothing, STDIN_FILENO);
        close(nothing);
    }
}

int streams_open_log(const char *path) {
    int log = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY, 0666);
    if (log < 0) {
        error_record(
            "%s: cannot write the program's output there: %s. Name another file with --log.", path,
            strerror(errno));
    }
    return log;
}

void streams_divert(int log) {
    if (isatty(STDIN_FILENO)) {
        let_go_of_input();
    }
    dup2(log, STDOUT_FILENO);
    dup2(log, STDERR_FILENO);
}

void streams_let_go(bool keeps_output) {
    let_go_of_input();
    if (!keeps_output) {
        dup2(STDERR_FILENO, STDOUT_FILENO);
    }
    /* Ours are all close-on-exec, and none that came through an exec can be. */
    DIR *descriptors = opendir("/proc/self/fd");
    for (struct dirent *entry; descriptors && (entry = readdir(descriptors));) {
        int descriptor = (int)strtol(entry->d_name, NULL, 10);
        if (descriptor > STDERR_FILENO && fcntl(descriptor, F_GETFD) == 0) {
            close(descriptor);
        }
    }
    if (descriptors) {
        closedir(descriptors);
    }
}
