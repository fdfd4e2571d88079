#include "scan/running_gauges.h"

#include "scan/glibc.h"
#include "scan/mimalloc_gauges.h"
#include "scan/other_allocator_identity.h"
#include "support/temp.h"
#include "target/still_plan.h"

#include <fcntl.h>
#include <unistd.h>

static struct gauges read_from_memory(pid_t pid) {
    struct gauges gauges = {0};
    /* Nothing is copied into it. It only has the map. */
    struct still still = {.pid = proc_live_thread(pid)};
    int memory = open(temp_format("/proc/%d/mem", still.pid), O_RDONLY | O_CLOEXEC);
    if (memory < 0) {
        return gauges;
    }
    if (still_plan_read_map(&still)) {
        const char *allocator = other_allocator_identify(&still).name;
        uint64_t *bytes = &gauges.bytes[GAUGE_MAPPED];
        struct glibc_size size;
        if (allocator) {
            gauges.has[GAUGE_MAPPED] = mimalloc_gauges_apply_to(allocator) &&
                                       mimalloc_gauges_read_mapped(&still, memory, bytes);
        } else {
            gauges.has[GAUGE_MAPPED] = glibc_read_size(&still, memory, &size);
            *bytes = size.mapped;
        }
    }
    still_free(&still);
    close(memory);
    return gauges;
}

static struct gauges gauges_of(const struct member *member) {
    struct gauges gauges = gauges_in_ledger(&member->copy);
    return gauges_has_any(&gauges) || member->status.own_pid == 0 ? gauges
                                                                  : read_from_memory(member->pid);
}

/* A process gives up its memory some time before it becomes a zombie. */
static bool has_memory(pid_t pid) {
    struct proc_status status;
    return proc_read_status(proc_live_thread(pid), &status) && status.mapped_bytes > 0;
}

struct gauges running_gauges_add_up(const struct family *family, const struct member *only) {
    if (only) {
        return gauges_of(only);
    }
    struct gauges sum = {0};
    size_t counted = 0;
    FOR_EACH (member, family->members) {
        struct gauges more = gauges_of(member);
        if (!gauges_has_any(&more) && !has_memory(member->pid)) {
            continue;
        }
        if (counted++ == 0) {
            sum = more;
        } else {
            gauges_add(&sum, &more);
        }
    }
    return sum;
}
