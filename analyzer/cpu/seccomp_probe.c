#include "cpu/seccomp_probe.h"

#include "target/status_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

bool seccomp_probe_has_filter(void) {
    struct status_file status;
    return status_file_read(&status, 0) && status_file_number(&status, "Seccomp") != 0;
}

bool seccomp_probe_survives(void (*action)(void)) {
    int report[2];
    if (!seccomp_probe_has_filter() || pipe2(report, O_CLOEXEC) != 0) {
        return true;
    }
    /* This child's end sends no signal, so whoever waits for our other children does not see it. */
    pid_t child = (pid_t)syscall(SYS_clone, 0L, 0L, 0L, 0L, 0L);
    char sign = 0;
    if (child == 0) {
        prctl(PR_SET_DUMPABLE, 0);
        action();
        _exit(write(report[1], &sign, 1) != 1);
    }
    close(report[1]);
    bool has_survived = TEMP_FAILURE_RETRY(read(report[0], &sign, 1)) == 1;
    close(report[0]);
    if (child > 0) {
        waitpid(child, NULL, __WALL);
    }
    return has_survived || child < 0;
}
