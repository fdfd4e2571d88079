#include "cpu/time_slice.h"

#include "cpu/seccomp_probe.h"

#include <linux/sched.h>
#include <linux/sched/types.h>
#include <sys/syscall.h>
#include <unistd.h>

/* In nanoseconds. The usual slice is at least 700,000. With 100,000 we lose the CPU between a look
 * and its stop, and with 500,000 too many looks are still late. */
#define SHORT_SLICE 250000

static void ask_for_short_slice(void) {
    struct sched_attr attributes = {0};
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) == 0 &&
        attributes.sched_policy == SCHED_NORMAL) {
        attributes.sched_runtime = SHORT_SLICE;
        syscall(SYS_sched_setattr, 0, &attributes, 0);
    }
}

void time_slice_shorten(void) {
    if (seccomp_probe_survives(ask_for_short_slice)) {
        ask_for_short_slice();
    }
}
