#include "cpu/event_refusal.h"

#include "cpu/rings.h"
#include "cpu/seccomp_probe.h"
#include "support/error.h"
#include "target/status_file.h"

#include <errno.h>
#include <string.h>

#define FILTER_REFUSES                                                                             \
    "a seccomp filter refuses perf events. In Docker, --cap-add PERFMON allows them, and in "      \
    "systemd, SystemCallFilter=perf_event_open."
/* Debian's and Ubuntu's kernels have levels above this, which allow only root any event. */
#define MOST_PARANOID 2

static void open_idle_event(void) {
    struct perf_event_attr attributes = rings_idle_event();
    rings_open_event(&attributes, 0, -1);
}

bool event_refusal_check_filter(void) {
    return seccomp_probe_survives(open_idle_event) || FAIL(FILTER_REFUSES);
}

bool event_refusal_record(const struct event_kind *kind, int error) {
    int64_t level = (int64_t)status_file_number_in("/proc/sys/kernel/perf_event_paranoid", "", 0);
    if (error == EACCES && level > MOST_PARANOID) {
        return FAIL("kernel.perf_event_paranoid is %ld, which refuses perf events. "
                    "sudo sysctl kernel.perf_event_paranoid=2 allows them.",
                    level);
    }
    if ((error == EPERM || error == EACCES || error == ENOSYS) && seccomp_probe_has_filter()) {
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
