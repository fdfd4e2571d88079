#include "cpu/event_refusal.h"

#include "cpu/rings.h"
#include "support/error.h"
#include "target/status_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define FILTER_REFUSES                                                                             \
    "a seccomp filter refuses perf events. In Docker, --cap-add PERFMON allows them, and in "      \
    "systemd, SystemCallFilter=perf_event_open."
/* Debian's and Ubuntu's kernels have levels above this, which allow only root any event. */
#define MOST_PARANOID 2

static bool has_filter(void) {
    struct status_file status;
    return status_file_read(&status, 0) && status_file_number(&status, "Seccomp") != 0;
}

bool event_refusal_check_filter(void) {
    int report[2];
    if (!has_filter() || pipe2(report, O_CLOEXEC) != 0) {
        return true;
    }
    /* This child's end sends no signal, so whoever waits for our other children does not see it. */
    pid_t child = (pid_t)syscall(SYS_clone, 0L, 0L, 0L, 0L, 0L);
    char sign = 0;
    if (child == 0) {
        struct perf_event_attr attributes = rings_idle_event();
        prctl(PR_SET_DUMPABLE, 0);
        rings_open_event(&attributes, 0, -1);
        _exit(write(report[1], &sign, 1) != 1);
    }
    close(report[1]);
    bool has_survived = TEMP_FAILURE_RETRY(read(report[0], &sign, 1)) == 1;
    close(report[0]);
    if (child > 0) {
        waitpid(child, NULL, __WALL);
    }
    return has_survived || child < 0 || FAIL(FILTER_REFUSES);
}

bool event_refusal_record(const struct event_kind *kind, int error) {
    int64_t level = (int64_t)status_file_number_in("/proc/sys/kernel/perf_event_paranoid", "", 0);
    if (error == EACCES && level > MOST_PARANOID) {
        return FAIL("kernel.perf_event_paranoid is %ld, which refuses perf events. "
                    "sudo sysctl kernel.perf_event_paranoid=2 allows them.",
                    level);
    }
    if ((error == EPERM || error == EACCES || error == ENOSYS) && has_filter()) {
        return FAIL(FILTER_REFUSES);
    }
    if (kind->type == PERF_TYPE_HARDWARE &&
        (error == ENOENT || error == EOPNOTSUPP || error == ENODEV)) {
        return FAIL("this machine has no counter for %s, as is usual in virtual machines. "
                    "CPU time and --event page-faults need none.",
                    kind->name);
    }
    if (error == ENOMEM) {
        return FAIL("perf events need more locked memory than is left. "
                    "Raise ulimit -l, or end another profiler.");
    }
    if (error == EMFILE) {
        return FAIL("perf events need a file descriptor for each thread on each CPU, "
                    "and there are too few. Raise ulimit -Hn.");
    }
    return FAIL("the kernel refuses perf events: %s.", strerror(error));
}
