#include "target/room.h"

#include "base/system.h"
#include "support/error.h"
#include "support/format.h"
#include "support/temp.h"
#include "target/cgroup.h"
#include "target/status_file.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#define UNLIMITED UINT64_MAX

static uint64_t left_of(uint64_t whole, uint64_t used) {
    return whole > used ? whole - used : 0;
}

static uint64_t machine_room(void) {
    return status_file_number_in("/proc/meminfo", "MemAvailable:", UNLIMITED >> 10) << 10;
}

static uint64_t limit_room(int resource, const char *usage) {
    struct rlimit limit;
    struct status_file status;
    return getrlimit((__rlimit_resource_t)resource, &limit) == 0 &&
                   limit.rlim_cur != RLIM_INFINITY && status_file_read(&status, 0)
               ? left_of(limit.rlim_cur, status_file_number(&status, usage) << 10)
               : UNLIMITED;
}

static bool fits(uint64_t need, const char *what, uint64_t room, const char *limit,
                 const char *cure) {
    return need <= room ||
           FAIL("a copy of it and the work on that need %s of %s, but %s only %s. %s.",
                format_bytes((double)need), what, limit, format_bytes((double)room), cure);
}

bool room_check(uint64_t bytes, uint64_t addresses) {
    struct cgroup ours = cgroup_tightest(cgroup_of("self"));
    uint64_t in_cgroups = ours.path ? cgroup_room(ours) : UNLIMITED;
    return fits(bytes, "memory", machine_room(), "the machine has", "Free some memory first") &&
           fits(bytes, "memory", in_cgroups, "heapprof's cgroup leaves",
                "Raise its limit, or run heapprof outside it") &&
           fits(addresses, "address space", limit_room(RLIMIT_AS, "VmSize"), "ulimit -v leaves",
                "Raise that limit") &&
           fits(addresses, "address space", limit_room(RLIMIT_DATA, "VmData"), "ulimit -d leaves",
                "Raise that limit");
}

bool room_is_strict(void) {
    enum { STRICT_OVERCOMMIT = 2 };
    return status_file_number_in("/proc/sys/vm/overcommit_memory", "", 0) == STRICT_OVERCOMMIT;
}

bool room_is_there_for_both(pid_t pid, uint64_t theirs, uint64_t ours) {
    struct cgroup own = cgroup_of("self");
    struct cgroup cgroup = cgroup_of(temp_format("%d", pid));
    /* If the kernel is strict, a clone would use up what the process may still map. */
    bool is_there = theirs + ours <= machine_room() && !room_is_strict();
    if (cgroup.path && !cgroup_is_within(own, cgroup)) {
        is_there = is_there && !strstr(cgroup.path, "/..") &&
                   system_stat(cgroup_file(cgroup, ""), &(struct stat){0}, true) == 0;
    }
    for (; is_there && cgroup.path; cgroup = cgroup_parent(cgroup)) {
        is_there = theirs + (cgroup_is_within(own, cgroup) ? ours : 0) <= cgroup_room(cgroup);
    }
    return is_there;
}
