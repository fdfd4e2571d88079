#include "supervise/streams.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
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

void streams_let_go(void) {
    int nothing = open_nothing();
    if (nothing >= 0) {
        dup2(nothing, STDIN_FILENO);
        close(nothing);
    }
    dup2(STDERR_FILENO, STDOUT_FILENO);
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
